import json
from typing import TYPE_CHECKING, Annotated

import typer

from bench.cli import options
from bench.cli.output import print_json, print_table, say
from bench.cli.scores_view import EMPTY, print_costs
from bench.core.errors import shortened

if TYPE_CHECKING:
    from bench.analysis.comparison import Comparison
    from bench.analysis.pairs import Difference


def command(
    a: Annotated[str, typer.Argument(metavar="A", help="A stored run.")],
    b: Annotated[str, typer.Argument(metavar="B", help="Another. Differences are A minus B.")],
    items: Annotated[
        bool, typer.Option("--items", help="Print the items that only one got right, as JSON Lines.")
    ] = False,
    profile: options.StoredProfile = None,
    suite: options.StoredSuite = None,
    results: options.Results = options.DEFAULT_RESULTS,
    as_json: options.AsJson = False,
) -> None:
    """Test whether one run is really better than another.

    Example: bench compare qwen3-8b-q8 qwen3-8b-q4
    """
    from bench import api
    from bench.analysis.comparison import common_scores
    from bench.analysis.pairs import flips
    from bench.store.run import find_run

    comparison = api.compare(a, b, results=results, suite=suite, profile=profile)
    rows = []
    if items:
        scores = common_scores(find_run(results, a, suite), find_run(results, b, suite), profile)
        rows = [flip.model_dump(mode="json") for flip in flips(*scores)]
    if as_json:
        print_json(comparison.model_dump(mode="json") | ({"items": rows} if items else {}))
    elif items:
        for row in rows:
            print_json(row)
    else:
        _print_comparison(comparison)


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
