"""Stored runs as pandas frames."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from bench.analysis import tables
from bench.analysis.comparison import Comparison
from bench.api.arguments import profile_of
from bench.store.scores import Scores


def load_scores(
    *names: str, results: str | Path = "results", suite: str | None = None, profile: str | None = None
) -> pd.DataFrame:
    """A row for each overall, category and task score of the named runs, or of all."""
    runs = tables.stored_scores(Path(results), list(names), suite, profile_of(profile))
    return _frame(runs, tables.score_table, tables.SCORE_COLUMNS)


def load_verdicts(
    *names: str, results: str | Path = "results", suite: str | None = None, profile: str | None = None
) -> pd.DataFrame:
    """A row for each attempt at an item, of the named runs, or of all."""
    runs = tables.stored_scores(Path(results), list(names), suite, profile_of(profile))
    return _frame(runs, tables.verdict_table, tables.VERDICT_COLUMNS)


def differences(comparison: Comparison) -> pd.DataFrame:
    """A comparison as a frame, with a row for each overall, category and task difference."""
    levels = {"overall": {"overall": comparison.overall}, "category": comparison.categories}
    return pd.DataFrame(
        {"level": level, "part": part} | (found.model_dump() if found else {})
        for level, parts in (levels | {"task": dict(comparison.tasks)}).items()
        for part, found in parts.items()
    )


def _frame(
    runs: Iterable[Scores], rows: Callable[[Scores], Iterable[list[Any]]], columns: Sequence[str]
) -> pd.DataFrame:
    return pd.DataFrame([row for scores in runs for row in rows(scores)], columns=list(columns))
