"""A run's score by length of context in the terminal."""

from typing import TYPE_CHECKING, Any

from bench.cli.output import print_table, say

if TYPE_CHECKING:
    from bench.analysis.curve import Point
    from bench.store.records import RunInfo
    from bench.store.scores import Scores

_BAR_WIDTH = 20
_NO_SCORE = {"failed": "failed", "pending": "not yet", "left_out": "left out", "not_run": "not run"}


def curve_json(scores: "Scores", info: "RunInfo | None") -> dict[str, Any]:
    """The key `curve`, for a run that has one."""
    from bench.analysis.curve import curve_of

    curve = curve_of(scores, info)
    return {"curve": curve.model_dump(mode="json")} if curve else {}


def print_curve(scores: "Scores", info: "RunInfo | None") -> None:
    from bench.analysis.curve import curve_of

    if (curve := curve_of(scores, info)) is None:
        return
    kinds = list(dict.fromkeys(kind for point in curve.points for kind in point.kinds))
    say()
    print_table(
        ["Context", "", "score", "95% interval", "tokens", "cached", *kinds],
        (_row(point, kinds) for point in curve.points),
        text_columns=2,
    )
    say("Tokens of a prompt, and the share that came from its cache, as the server counts them.", style="dim")
    if scores.overall is None and any(point.state == "left_out" for point in curve.points):
        say("Lengths past the server's context are left out, so there is no overall score.", style="dim")
    say(curve.summary, style="bold")


def _row(point: "Point", kinds: list[str]) -> list[str]:
    if point.score is None:
        return [point.label, _NO_SCORE[point.state]]
    return [
        point.label,
        "█" * round(point.score / 100 * _BAR_WIDTH),
        f"{'about ' if point.state == 'estimated' else ''}{point.score:.1f}",
        "" if point.low is None else f"{point.low:.1f} to {point.high:.1f}",
        "" if point.prompt_tokens is None else f"{point.prompt_tokens:,}",
        "" if point.cached_share is None else f"{point.cached_share:.0%}",
        *(f"{point.kinds[kind]:.0f}" if kind in point.kinds else "" for kind in kinds),
    ]
