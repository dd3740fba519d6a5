from typing import TYPE_CHECKING, Any

import typer

from bench.cli import options
from bench.cli.output import notice, print_error, print_json, print_table
from bench.cli.scores_view import EMPTY, cost_cells, with_error
from bench.core.errors import InputError

if TYPE_CHECKING:
    from bench.store.scores import Scores


def command(
    suite: options.StoredSuite = None,
    results: options.Results = options.DEFAULT_RESULTS,
    as_json: options.AsJson = False,
) -> None:
    """List the stored runs.

    Example: bench list
    """
    from bench.store.run import list_runs

    rows: list[list[str]] = []
    runs: list[dict[str, Any]] = []
    status = 0
    for run in list_runs(results, suite):
        try:
            found: list[Scores | None] = [*run.all_scores().values()]
            speed = run.read_speed() is not None
        except InputError as error:  # One damaged run must not hide the others.
            print_error(error)
            status = 1
            continue
        for scores in found or [None]:
            keys = {"model", "profile", "date", "overall", "caveats", "estimate", "cost"}
            facts = scores.model_dump(mode="json", include=keys) if scores else dict.fromkeys(keys)
            runs.append({"name": run.name, "suite": run.suite, "speed": speed} | facts)
            rows.append([run.name, run.suite, *_cells(scores), "yes" if speed else EMPTY])
    if as_json:
        print_json({"format": 1, "runs": runs})
    elif rows:
        costs = ["tokens/item", "s/item", "tokens/right", "s/right"]
        print_table(
            ["run", "suite", "profile", "date", "state", "overall", *costs, "speed"], rows, text_columns=5
        )
    elif not status:
        notice(f"There are no runs in {results}. Make one with `bench run --model NAME`.")
    raise typer.Exit(status)


def _cells(scores: "Scores | None") -> list[str]:
    if scores is None:
        return [EMPTY, EMPTY, "no scores", *[EMPTY] * 5]
    planned = sum(map(len, scores.weights.values()))
    states = [
        "" if scores.complete else "incomplete",
        "" if len(scores.tasks) == planned else f"{len(scores.tasks)} of {planned} tasks",
        "caveats" if scores.caveats else "",
    ]
    state = ", ".join(filter(None, states)) or "complete"
    return [
        scores.profile,
        scores.date.date().isoformat(),
        state,
        with_error(scores.overall),
        *cost_cells(scores.cost),
    ]
