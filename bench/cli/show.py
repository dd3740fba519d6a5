from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bench.cli import options
from bench.cli.curve_view import curve_json
from bench.cli.item_view import print_item
from bench.cli.output import notice, print_json, say
from bench.cli.progress import Meter
from bench.cli.scores_view import report, scores_json
from bench.core.enums import Outcome, Profile
from bench.core.errors import InputError

if TYPE_CHECKING:
    from bench.store.records import RunInfo
    from bench.store.run import Run
    from bench.store.scores import Scores
    from bench.store.speed_records import StoredSpeed


def command(
    name: options.StoredName,
    items: Annotated[bool, typer.Option("--items", help="Print each item's verdict as JSON Lines.")] = False,
    task: Annotated[
        list[str] | None, typer.Option("--task", "-t", metavar="TASK", help="List only this task's items.")
    ] = None,
    outcome: Annotated[
        list[Outcome] | None,
        typer.Option(
            "--outcome",
            case_sensitive=False,
            metavar="OUTCOME",
            help="List only items that are correct, wrong, no_answer or failed.",
        ),
    ] = None,
    truncated: Annotated[bool, typer.Option("--truncated", help="List only truncated items.")] = False,
    item: Annotated[
        str | None, typer.Option(metavar="TASK:ID", help="Print one item's prompt, reply and verdict.")
    ] = None,
    repeat: options.Repeat = 0,
    profile: options.StoredProfile = None,
    suite: options.StoredSuite = None,
    results: options.Results = options.DEFAULT_RESULTS,
    as_json: options.AsJson = False,
) -> None:
    """Show a run's scores and speed in all its suites, its verdicts, or one item.

    Example: bench show qwen3-8b --items --task mmlu_pro --outcome no_answer
    """
    from bench.analysis.items import report_item
    from bench.analysis.tables import verdict_rows
    from bench.store.local import suite_of

    runs = _find_runs(results, name, suite)
    if item is not None:
        run = _with_task(runs, [item.partition(":")[0]], None)
        with Meter() as meter:
            found = report_item(run, suite_of(run, suite), item, repeat, meter.on_download)
        if as_json:
            print_json(found.model_dump(mode="json"))
        else:
            print_item(found)
    elif items or task or outcome or truncated:
        run = _with_task(runs, task or [], profile)
        for row in verdict_rows(run.require_scores(profile), task or (), outcome or (), truncated=truncated):
            print_json(row)
    else:
        _print_runs(runs, profile, as_json=as_json)


def _find_runs(results: Path, name: str, suite: str | None) -> "list[Run]":
    """A plain name stands for its runs in all suites."""
    from bench.store.run import find_run, namesakes

    return (suite is None and namesakes(results, name.rstrip("/"))) or [find_run(results, name, suite)]


def _with_task(runs: "list[Run]", tasks: list[str], profile: Profile | None) -> "Run":
    """The first of a name's runs that has all of `tasks`."""
    wanted = {part.strip().casefold() for task in tasks for part in task.split(",")}
    found = [
        run
        for run in runs
        if len(runs) > 1
        and (scores := run.best_scores(profile))
        and wanted <= set(map(str.casefold, scores.tasks))
    ]
    chosen = (found or runs)[0]
    if len(found) > 1:
        others = " or ".join(run.suite for run in found[1:])
        notice(f"This is of suite {chosen.suite}. Add --suite for {others}.")
    return chosen


def _print_runs(runs: "list[Run]", profile: Profile | None, *, as_json: bool) -> None:
    """The JSON has the first suite's keys at its top. With several suites, each is also under `suites`."""
    from bench.cli.speed_view import print_speed

    shown = []
    for run in runs:
        try:
            speed = run.read_speed()
            scores = run.best_scores() if speed and not profile else run.require_scores(profile)
            shown.append((run, scores, run.read_info() if scores else None, speed))
        except InputError as error:  # A suite with nothing to show must not hide the others.
            if run is runs[-1] and not shown:
                raise
            notice(f"Suite {run.suite}: {error}")
    if as_json:
        suites = {found[0].suite: _as_json(*found) for found in shown}
        run, scores, info, _ = shown[0]
        found = suites[run.suite] | ({"suites": suites} if len(suites) > 1 else {})
        if scores:
            report(scores, info, as_json=True, more=found)
        else:
            print_json(found)
        return
    for place, (_, scores, info, speed) in enumerate(shown):
        if place:
            say()
        if scores:
            report(scores, info, as_json=False)
        if speed:
            say()
            print_speed(speed)


def _as_json(
    run: "Run", scores: "Scores | None", info: "RunInfo | None", speed: "StoredSpeed | None"
) -> dict[str, Any]:
    more = {"speed": speed.model_dump(mode="json")} if speed else {}
    if scores:
        return scores_json(scores) | curve_json(scores, info) | more
    assert speed
    facts = {"format": 1, "name": run.name, "model": speed.model, "suite": run.suite, "profile": None}
    return facts | {"caveats": [], "overall": None, "categories": {}, "tasks": {}} | more
