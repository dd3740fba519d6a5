"""A run's scores in the terminal."""

from typing import TYPE_CHECKING, Any

from bench.cli.output import notice, print_json, print_table, say, warn

if TYPE_CHECKING:
    from bench.store.records import Estimate, RunInfo, Scores, TaskScore

EMPTY = "–"


def with_error(found: "Estimate | TaskScore | None") -> str:
    if found is None or found.score is None:
        return EMPTY
    return f"{found.score:.1f}" + ("" if found.stderr is None else f" ± {found.stderr:.1f}")


def scores_json(scores: "Scores") -> dict[str, Any]:
    return scores.model_dump(mode="json", exclude={"verdicts", "weights"})


def report(
    scores: "Scores", info: "RunInfo | None", *, as_json: bool, more: dict[str, Any] | None = None
) -> None:
    """The scores, and what to do about their gaps. `more` adds keys to the JSON."""
    from bench.runner.advice import advice

    if as_json:
        print_json(scores_json(scores) | (more or {}))
        for warning in scores.warnings:
            warn(warning)
    else:
        _print_scores(scores)
    for line in advice(scores, info) if info else ():
        notice(line)


def _print_scores(scores: "Scores") -> None:
    rows = []
    for category, names in scores.weights.items():
        rows.append([category, *_figures(scores.categories.get(category))])
        for name in names:
            task = scores.tasks.get(name)
            counts = [task.n, task.no_answer, task.truncated, task.failed] if task else []
            rows.append([f"  {name}", *_figures(task), *(f"{count:,}" for count in counts)])
    print_table(
        ["", "score", "95% interval", "items", "no answer", "truncated", "failed"],
        [["Overall", *_figures(scores.overall)], *rows],
        title=f"{scores.name}: model {scores.model}, suite {scores.suite}, profile {scores.profile}",
    )
    say("Scores are 0 to 100, ± one standard error.", style="dim")
    if pending := sum(task.pending for task in scores.tasks.values()):
        say(f"Incomplete: {pending:,} items have no verdict yet.", style="yellow")
    for caveat in scores.caveats:
        say(f"Caveat. {caveat}", style="yellow")
    for warning in scores.warnings:
        say(f"Warning. {warning}", style="yellow")


def _figures(found: "Estimate | TaskScore | None") -> list[str]:
    return [
        with_error(found),
        "" if found is None or found.low is None else f"{found.low:.1f} to {found.high:.1f}",
    ]
