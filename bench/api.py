"""Stored runs for notebooks: as pandas frames, and compared. These names are kept from release to release."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from bench.analysis.comparison import Comparison, compare_stored
from bench.core.enums import Profile
from bench.core.errors import BenchError, InputError
from bench.runner import tables
from bench.store.records import Scores
from bench.store.run import find_run

__all__ = ["BenchError", "Comparison", "compare", "differences", "load_scores", "load_verdicts"]


def load_scores(
    *names: str, results: str | Path = "results", suite: str | None = None, profile: str | None = None
) -> pd.DataFrame:
    """A row for each overall, category and task score of the named runs, or of all."""
    runs = tables.stored_scores(Path(results), list(names), suite, _profile(profile))
    return _frame(runs, tables.score_table, tables.SCORE_COLUMNS)


def load_verdicts(
    *names: str, results: str | Path = "results", suite: str | None = None, profile: str | None = None
) -> pd.DataFrame:
    """A row for each item of the named runs, or of all."""
    runs = tables.stored_scores(Path(results), list(names), suite, _profile(profile))
    return _frame(runs, tables.verdict_table, tables.VERDICT_COLUMNS)


def compare(
    a: str, b: str, *, results: str | Path = "results", suite: str | None = None, profile: str | None = None
) -> Comparison:
    """The paired comparison that `bench compare` prints."""
    folders = find_run(Path(results), a, suite), find_run(Path(results), b, suite)
    return compare_stored(*folders, _profile(profile))[0]


def differences(comparison: Comparison) -> pd.DataFrame:
    """A comparison as a frame, with a row for each overall, category and task difference."""
    levels = {"overall": {"overall": comparison.overall}, "category": comparison.categories}
    return pd.DataFrame(
        {"level": level, "part": part} | (found.model_dump() if found else {})
        for level, parts in (levels | {"task": dict(comparison.tasks)}).items()
        for part, found in parts.items()
    )


def _profile(name: str | None) -> Profile | None:
    if name is not None and name.lower() not in list(Profile):
        raise InputError(f"There is no profile '{name}'.", "Choose quick or full.")
    return None if name is None else Profile(name.lower())


def _frame(
    runs: Iterable[Scores], rows: Callable[[Scores], Iterable[list[Any]]], columns: Sequence[str]
) -> pd.DataFrame:
    return pd.DataFrame([row for scores in runs for row in rows(scores)], columns=list(columns))
