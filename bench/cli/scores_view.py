"""A run's scores in the terminal."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from bench.cli.curve_view import curve_json, print_curve
from bench.cli.output import notice, print_json, print_table, say, warn

if TYPE_CHECKING:
    from bench.store.records import RunInfo
    from bench.store.scores import Cost, Estimates, Score, Scores, TaskScore

EMPTY = "–"


def with_error(found: "Score | TaskScore | None") -> str:
    """An error of 0 only means that no spread was seen. It is left out, and the interval tells the doubt."""
    if found is None or found.score is None:
        return EMPTY
    return f"{found.score:.1f}" + (f" ± {found.stderr:.1f}" if round(found.stderr or 0, 1) else "")


def scores_json(scores: "Scores") -> dict[str, Any]:
    return scores.model_dump(mode="json", exclude={"verdicts", "weights"})


def report(
    scores: "Scores", info: "RunInfo | None", *, as_json: bool, more: dict[str, Any] | None = None
) -> None:
    """The scores, and what to do about their gaps. `more` adds keys to the JSON."""
    from bench.analysis.advice import advice

    if as_json:
        print_json(scores_json(scores) | curve_json(scores, info) | (more or {}))
        for warning in scores.warnings:
            warn(warning)
    else:
        _print_scores(scores)
        print_curve(scores, info)
    for line in advice(scores, info) if info else ():
        notice(line)


def cost_cells(cost: "Cost") -> list[str]:
    return [
        _amount(cost.tokens_per_item, 0),
        _amount(cost.seconds_per_item, 1),
        _amount(cost.tokens_per_correct, 0),
        _amount(cost.seconds_per_correct, 1),
    ]


def print_costs(costs: Sequence[tuple[str, "Cost"]]) -> None:
    if any(cost.tokens_per_item or cost.seconds_per_item for _, cost in costs):
        say()
        header = ["Cost", "tokens/item", "s/item", "tokens/right answer", "s/right answer"]
        print_table(header, ([label, *cost_cells(cost)] for label, cost in costs))
        say(
            "Output tokens, and the seconds of a request, which overlap when several run at once.",
            style="dim",
        )


def _amount(value: float | None, places: int) -> str:
    return EMPTY if value is None else f"{value:,.{places + (0 < value < 1)}f}"


def _print_scores(scores: "Scores") -> None:
    rows = []
    for category, names in scores.weights.items():
        rows.append([category, *_figures(scores.categories.get(category))])
        for name in names:
            task = scores.tasks.get(name)
            counts = (
                [_items(task), *(f"{n:,}" for n in (task.no_answer, task.truncated, task.failed))]
                if task
                else []
            )
            rows.append([f"  {name}", *_figures(task), *counts])
    print_table(
        ["", "score", "95% interval", "items", "no answer", "truncated", "failed"],
        [["Overall", *_figures(scores.overall)], *rows],
        title=f"{scores.name}: model {scores.model}, suite {scores.suite}, profile {scores.profile}",
    )
    say("Scores are 0 to 100, ± one standard error.", style="dim")
    _print_faults(scores)
    each = [(f"  {name}", task.cost) for name, task in scores.tasks.items()]
    print_costs([("All tasks", scores.cost), *each] if len(each) > 1 else each)
    if scores.estimate and scores.estimate.tasks:
        _print_estimates(scores.estimate)
    for fact in _facts(scores):
        say(fact)
    if pending := sum(task.pending for task in scores.tasks.values()):
        unit = "attempts" if any(task.repeats > 1 for task in scores.tasks.values()) else "items"
        say(f"Incomplete: {pending:,} {unit} have no verdict yet.", style="yellow")
    for caveat in scores.caveats:
        say(f"Caveat. {caveat}", style="yellow")
    for warning in scores.warnings:
        say(f"Warning. {warning}", style="yellow")


def _print_faults(scores: "Scores") -> None:
    from bench.analysis.faults import fault_table

    if table := fault_table(scores):
        say()
        print_table(*table, title="Model or server?")
        say("Wrong attempts had a sound form. A fault can come from the server's set-up.", style="dim")


def _print_estimates(estimates: "Estimates") -> None:
    rows = [
        ("Overall", estimates.overall),
        *((f"  {name}", found) for name, found in estimates.tasks.items()),
    ]
    say()
    print_table(
        ["", "estimate", "95% interval", "from items"],
        ([label, *_figures(found), f"{found.n:,}"] for label, found in rows if found),
        title="Estimate: the run is unfinished, so this is no score, and is never ranked",
    )


def _facts(scores: "Scores") -> Iterator[str]:
    from bench.analysis.advice import STYLES

    if (percent := scores.disagreement) is not None:
        each = ", ".join(
            f"{name} {task.disagreement:.1f}%"
            for name, task in scores.tasks.items()
            if task.disagreement is not None
        )
        yield f"The model disagrees with itself on {percent:.1f}% of the items between two repeats ({each})."
    if loops := sum(task.loops for task in scores.tasks.values()):
        saved = sum(task.tokens_saved for task in scores.tasks.values())
        saving = f" Cutting them saved up to {saved:,} tokens." if saved else ""
        yield f"Replies that looped, and count as truncated: {loops:,}.{saving}"
    for source, style in scores.thinking.items():
        if style in STYLES:
            where = (
                "from the server"
                if source == "server"
                else f"in the replies imported for {source.partition(':')[2]}"
            )
            yield f"Thinking {where} arrives {STYLES[style]}, and is not graded."


def _items(task: "TaskScore") -> str:
    return f"{task.n:,}" + (f" × {task.repeats}" if task.repeats > 1 else "")


def _figures(found: "Score | TaskScore | None") -> list[str]:
    return [
        with_error(found),
        "" if found is None or found.low is None else f"{found.low:.1f} to {found.high:.1f}",
    ]
