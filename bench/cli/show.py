from typing import TYPE_CHECKING, Annotated

import typer

from bench.cli import options
from bench.cli.output import print_json, say
from bench.cli.progress import Meter
from bench.cli.scores_view import report
from bench.core.enums import Outcome, Profile

if TYPE_CHECKING:
    from bench.analysis.items import ItemReport
    from bench.core.chat import ToolCall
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
    repeat: Annotated[int, typer.Option(min=0, metavar="N", help="Which of the item's repeats, from 0.")] = 0,
    profile: options.StoredProfile = None,
    suite: options.StoredSuite = None,
    results: options.Results = options.DEFAULT_RESULTS,
    as_json: options.AsJson = False,
) -> None:
    """Show a run's scores and speed, its verdicts, or one item.

    Example: bench show qwen3-8b --items --task mmlu_pro --outcome no_answer
    """
    from bench.analysis.items import report_item
    from bench.analysis.tables import verdict_rows
    from bench.store.local import suite_of
    from bench.store.run import find_run

    run = find_run(results, name, suite)
    if item is not None:
        with Meter() as meter:
            found = report_item(run, suite_of(run, suite), item, repeat, meter.on_download)
        if as_json:
            print_json(found.model_dump(mode="json"))
        else:
            _print_item(found)
    elif items or task or outcome or truncated:
        for row in verdict_rows(run.require_scores(profile), task or (), outcome or (), truncated=truncated):
            print_json(row)
    else:
        _print_run(run, profile, as_json=as_json)


def _print_run(run: "Run", profile: Profile | None, *, as_json: bool) -> None:
    from bench.cli.speed_view import print_speed

    speed = run.read_speed()
    scores = run.best_scores() if speed and not profile else run.require_scores(profile)
    more = {"speed": speed.model_dump(mode="json")} if speed else {}
    if scores:
        report(scores, run.read_info(), as_json=as_json, more=more)
    elif speed and as_json:
        facts = {"format": 1, "name": run.name, "model": speed.model, "suite": run.suite, "profile": None}
        print_json(facts | {"caveats": [], "overall": None, "categories": {}, "tasks": {}} | more)
    if speed and not as_json:
        say()
        print_speed(speed)


def _with_calls(text: str, calls: "list[ToolCall]") -> str:
    return "\n".join(filter(None, [text, *(f"Tool call: {call.name}({call.arguments})" for call in calls)]))


def _print_item(found: "ItemReport") -> None:
    sections = [
        *(
            (f"Prompt ({message['role']})", _with_calls(message["content"], message.get("tool_calls", [])))
            for message in found.messages
        ),
        *([("Thinking", found.thinking)] if found.thinking else []),
        (
            "Reply",
            "(not on this machine)"
            if found.reply is None
            else _with_calls(found.reply, found.tool_calls) or "(empty)",
        ),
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
