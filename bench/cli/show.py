from typing import TYPE_CHECKING, Annotated

import typer

from bench.cli import options
from bench.cli.output import print_json, say
from bench.cli.progress import Meter
from bench.cli.scores_view import report
from bench.core.enums import Outcome, Profile

if TYPE_CHECKING:
    from bench.runner.items import ItemReport
    from bench.store.run import Run


def command(
    name: options.StoredName,
    items: Annotated[bool, typer.Option("--items", help="Print each item's verdict as JSON Lines.")] = False,
    task: Annotated[
        list[str] | None, typer.Option("--task", "-t", help="List only this task's items.")
    ] = None,
    outcome: Annotated[
        list[Outcome] | None, typer.Option(case_sensitive=False, help="List only items with this outcome.")
    ] = None,
    truncated: Annotated[bool, typer.Option("--truncated", help="List only truncated items.")] = False,
    item: Annotated[
        str | None, typer.Option(metavar="TASK:ID", help="Print one item's prompt, reply and verdict.")
    ] = None,
    profile: options.StoredProfile = None,
    suite: options.StoredSuite = None,
    results: options.Results = options.DEFAULT_RESULTS,
    as_json: options.AsJson = False,
) -> None:
    """Show a run's scores and speed, its verdicts, or one item.

    Example: bench show qwen3-8b --items --task mmlu_pro --outcome no_answer
    """
    from bench.runner.items import report_item, verdict_rows
    from bench.runner.regrade import suite_of
    from bench.store.run import find_run

    folder = find_run(results, name, suite)
    if item is not None:
        with Meter() as meter:
            found = report_item(folder, suite_of(folder, suite), item, meter.on_download)
        if as_json:
            print_json(found.model_dump(mode="json"))
        else:
            _print_item(found)
    elif items or task or outcome or truncated:
        for row in verdict_rows(
            folder.require_scores(profile), task or (), outcome or (), truncated=truncated
        ):
            print_json(row)
    else:
        _print_run(folder, profile, as_json=as_json)


def _print_run(folder: "Run", profile: Profile | None, *, as_json: bool) -> None:
    from bench.cli.speed_view import print_speed
    from bench.store.speed_records import read_speed

    speed = read_speed(folder.path)
    scores = folder.best_scores() if speed and not profile else folder.require_scores(profile)
    more = {"speed": speed.model_dump(mode="json")} if speed else {}
    if scores:
        report(scores, folder.read_info(), as_json=as_json, more=more)
    elif speed and as_json:
        run = {"format": 1, "name": folder.name, "model": speed.model, "suite": folder.suite, "profile": None}
        print_json(run | {"caveats": [], "overall": None, "categories": {}, "tasks": {}} | more)
    if speed and not as_json:
        say()
        print_speed(speed)


def _print_item(found: "ItemReport") -> None:
    sections = [
        *((f"Prompt ({message['role']})", message["content"]) for message in found.messages),
        *([("Thinking", found.thinking)] if found.thinking else []),
        ("Reply", "(not on this machine)" if found.reply is None else found.reply or "(empty)"),
        ("Read as", found.extracted or "(nothing)"),
        ("Right answer", found.answer or "(there is no single one)"),
    ]
    for title, text in sections:
        say(title, style="bold")
        # Set off, so that a reply cannot pass for one of these headings.
        say("\n".join(f"  {line}" for line in text.replace("\r\n", "\n").split("\n")) + "\n")
    verdict = [found.outcome or "pending", "truncated" if found.truncated else "", found.reason]
    say(f"Verdict on {found.task}:{found.id}: {'; '.join(filter(None, verdict))}", style="bold")
    if found.private:
        say("The task's authors ask that its questions and replies are not published.", style="yellow")
