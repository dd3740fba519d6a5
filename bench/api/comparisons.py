"""`bench compare` as a function."""

from pathlib import Path

from bench.analysis.comparison import Comparison, compare_stored
from bench.analysis.margins import against_baseline
from bench.api.arguments import margin_of, profile_of
from bench.store.run import find_runs


def compare(
    a: str,
    b: str,
    *more: str,
    margin: float | None = None,
    speed_margin: float | None = None,
    check: bool = False,
    results: str | Path = "results",
    suite: str | None = None,
    profile: str | None = None,
) -> Comparison:
    """The paired comparison that `bench compare` prints.

    With a margin, `check` or `more` runs, its `candidates` give each run's verdict against `a`.
    """
    margin = None if margin is None else margin_of("--margin", margin)
    speed_margin = None if speed_margin is None else margin_of("--speed-margin", speed_margin)
    base, *others = find_runs(Path(results), [a, b, *more], suite)
    if margin or speed_margin or check or more:
        return against_baseline(base, others, profile_of(profile), margin, speed_margin)
    return compare_stored(base, others[0], profile_of(profile))
