"""The cards above a ranking. When a visitor filters, `board.js` picks among the rest by the same limits."""

from collections.abc import Sequence
from dataclasses import dataclass

from bench.site.entries import Entry
from bench.site.text import counted, points

LIMITS = {"points": 5, "faster": 1.1, "usable": 5}
"""Nearly as good is within `points`, faster is by that factor, and under `usable` tokens/s is too slow."""


@dataclass(frozen=True)
class Highlight:
    title: str
    entry: Entry
    words: str
    rival: Entry | None = None


def highlights(ranked: Sequence[Entry]) -> list[Highlight]:
    if not ranked:
        return []
    best = ranked[0]
    if len(ranked) == 1:
        return [Highlight("The only ranked run", best, "A second run turns this into a ranking.")]
    close = best.rank[1] - 1 if best.rank else 0
    words = (
        f"Too close to call against {counted(close, 'other run')}."
        if close
        else "Ahead of every other run by more than chance."
    )
    found = [Highlight("Highest score", best, words, ranked[1])]
    least = best.speed * LIMITS["faster"]
    if any(entry.speed >= LIMITS["usable"] for entry in ranked):
        least = max(least, LIMITS["usable"])
    near = [
        entry
        for entry in ranked
        if best.speed and entry.speed >= least and entry.score >= best.score - LIMITS["points"]
    ]
    for title, entries in (("Nearly as good, and faster", near), ("Fastest", ranked)):
        fastest = max(entries, key=lambda entry: entry.speed, default=best)
        if fastest.speed and all(fastest is not highlight.entry for highlight in found):
            found.append(Highlight(title, fastest, _against_best(fastest, best), best))
    return found


def _against_best(entry: Entry, best: Entry) -> str:
    lower = f"{points(best.score - entry.score)} points lower"
    if not best.speed:
        return f"{lower}."
    if entry.run.timed_on != best.run.timed_on:
        return f"{lower}, and not timed alike."
    return f"{lower}, at {entry.speed / best.speed:.1f}× the speed."
