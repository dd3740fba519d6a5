"""`bench compare` as a function."""

from pathlib import Path

from bench.analysis.comparison import Comparison, compare_stored
from bench.api.arguments import profile_of
from bench.store.run import find_run


def compare(
    a: str, b: str, *, results: str | Path = "results", suite: str | None = None, profile: str | None = None
) -> Comparison:
    """The paired comparison that `bench compare` prints."""
    return compare_stored(
        find_run(Path(results), a, suite), find_run(Path(results), b, suite), profile_of(profile)
    )
