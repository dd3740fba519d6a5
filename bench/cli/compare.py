import json
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bench.cli import options
from bench.cli.item_view import print_replies
from bench.cli.output import print_json, print_table, require_one_format, say
from bench.cli.progress import Meter
from bench.cli.scores_view import EMPTY, print_costs
from bench.core.enums import Profile
from bench.core.errors import InputError, shortened

if TYPE_CHECKING:
    from bench.analysis.comparison import Comparison
    from bench.analysis.pairs import Difference
    from bench.store.run import Run


def command(
    a: Annotated[
        str, typer.Argument(metavar="BASE", help="A stored run, called A in the table of two runs.")
    ],
    b: Annotated[str, typer.Argument(metavar="B", help="Another. Differences are BASE minus B.")],
    more: Annotated[
        list[str] | None, typer.Argument(metavar="C", help="More runs to set against BASE.")
    ] = None,
    margin: Annotated[
        float | None,
        typer.Option(metavar="POINTS", help="The loss that you accept. With --check, 3 by default."),
    ] = None,
    speed_margin: Annotated[
        float | None, typer.Option(metavar="PERCENT", help="The loss of speed that you accept.")
    ] = None,
    check: Annotated[
        bool, typer.Option("--check", help="Exit with 1 unless every run is shown to be within the margins.")
    ] = False,
    items: Annotated[
        bool, typer.Option("--items", help="Print the items that only one got right, as JSON Lines.")
    ] = False,
    item: Annotated[
        str | None, typer.Option(metavar="TASK:ID", help="Print one item, with each run's reply to it.")
    ] = None,
    repeat: options.Repeat = 0,
    profile: options.StoredProfile = None,
    suite: options.StoredSuite = None,
    results: options.Results = options.DEFAULT_RESULTS,
    as_markdown: options.AsMarkdown = False,
    as_json: options.AsJson = False,
) -> None:
    """Test whether one run is really better than another, or whether runs are within a margin of it.

    Example: bench compare qwen3-8b-q8 qwen3-8b-q5 qwen3-8b-q4 --margin 2
    """
    require_one_format(as_json=as_json, as_markdown=as_markdown)
    if (items or item) and (check or as_markdown or (items and more)):
        raise InputError(
            "--items and --item cannot go with --check or --markdown, and --items takes two runs.",
            "Use a command of its own for each.",
        )
    from bench import api
    from bench.store.picks import Standing
    from bench.store.run import find_runs

    names = [a, b, *(more or ())]
    if item is not None:
        return _print_item(find_runs(results, names, suite), suite, item, repeat, as_json=as_json)
    found = api.compare(
        *names,
        margin=margin,
        speed_margin=speed_margin,
        check=check or as_markdown,
        results=results,
        suite=suite,
        profile=profile,
    )
    rows = _flips(find_runs(results, names, suite), profile) if items else []
    if as_json:
        print_json(found.model_dump(mode="json") | ({"items": rows} if items else {}))
    elif items:
        for row in rows:
            print_json(row)
    elif as_markdown:
        _print_markdown(found)
    else:
        if found.tasks and not more:
            _print_comparison(found)
        _print_candidates(found)
    if check and any(each.verdict is not Standing.WITHIN for each in found.candidates):
        raise typer.Exit(1)
    return None


def _flips(runs: "list[Run]", profile: Profile | None) -> list[dict[str, Any]]:
    from bench.analysis.comparison import common_scores
    from bench.analysis.pairs import flips

    return [flip.model_dump(mode="json") for flip in flips(*common_scores(runs[0], runs[1], profile))]


def _print_item(runs: "list[Run]", suite: str | None, address: str, repeat: int, *, as_json: bool) -> None:
    from bench.analysis.items import report_item
    from bench.store.local import suite_of

    with Meter() as meter:
        reports = {
            run.name: report_item(run, suite_of(run, suite), address, repeat, meter.on_download)
            for run in runs
        }
    if as_json:
        print_json(
            {"format": 1, "runs": {name: each.model_dump(mode="json") for name, each in reports.items()}}
        )
    else:
        print_replies(reports)


def _print_candidates(found: "Comparison") -> None:
    from bench.analysis import margins

    if not found.conclusion:
        return
    say()
    print_table(*margins.table_of(found), text_columns=margins.TEXT_COLUMNS)
    header, rows = margins.speed_table_of(found)
    if rows:
        say()
        print_table(header, rows, text_columns=3)
    say(margins.LEGEND, style="dim")
    for note in margins.notes_of(found):
        say(note, style="yellow")
    say(f"\n{found.conclusion}", style="bold")


def _print_markdown(found: "Comparison") -> None:
    from bench.analysis import margins, markdown

    runs = [*filter(None, (found.baseline, *found.candidates))]
    command = ["bench", "compare", *(run.name for run in runs)]
    for option, value in (("--margin", found.margin), ("--speed-margin", found.speed_margin)):
        command += [option, f"{value:g}"] if value else []
    slower = [
        f"{name}, {figure} at context {context}: {loss}% slower ({interval}), {verdict}."
        for name, figure, verdict, context, loss, interval in margins.speed_table_of(found)[1]
    ]
    scope = f"Suite {found.suite}{f', profile {found.profile}' if found.profile else ''}. {margins.LEGEND}"
    print(
        markdown.post(
            found.conclusion or found.summary,
            *margins.table_of(found),
            text_columns=margins.TEXT_COLUMNS,
            notes=[*slower, *margins.notes_of(found), scope],
            hardware=[run.hardware for run in runs],
            command=command,
        )
    )


def _print_comparison(comparison: "Comparison") -> None:
    say(comparison.summary, style="bold")
    say(
        f"\nA is {comparison.a}, B is {comparison.b}; suite {comparison.suite}, profile {comparison.profile}."
    )
    rows = [_row("Overall", comparison.overall)]
    for category, tasks in comparison.members.items():
        rows.append(_row(category, comparison.categories[category]))
        rows += [_row(f"  {task}", comparison.tasks.get(task)) for task in tasks]
    print_table(["", "A − B", "95% interval", "p", "only A", "only B"], rows)
    say("Each row is a test of its own: among many, expect a p below 0.05 by chance.", style="dim")
    print_costs([("A", comparison.cost["a"]), ("B", comparison.cost["b"])])
    if comparison.settings:
        say()
        print_table(
            ["setting", "A", "B"],
            ([change.setting, _value(change.a), _value(change.b)] for change in comparison.settings),
            text_columns=3,
        )
    for note in comparison.notes:
        say(note, style="yellow")


def _row(label: str, found: "Difference | None") -> list[str]:
    if found is None:
        return [label, EMPTY]
    interval = "" if found.low is None else f"{found.low:+.1f} to {found.high:+.1f}"
    p = "<0.001" if found.p < 0.001 else f"{found.p:.3f}"
    return [label, f"{found.difference:+.1f}", interval, p, f"{found.only_a:,}", f"{found.only_b:,}"]


def _value(value: object) -> str:
    if value is None:
        return EMPTY
    return shortened(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
