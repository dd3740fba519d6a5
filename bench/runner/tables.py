"""Stored runs as flat rows, for CSV and for data frames."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bench.core.enums import Profile
from bench.runner.items import verdict_rows
from bench.store.records import Estimate, Scores
from bench.store.run import find_run, list_runs

_RUN = ("name", "model", "suite", "profile")
_COUNTS = ("n", "correct", "no_answer", "truncated", "failed", "pending", "completion_tokens", "seconds")
SCORE_COLUMNS = (*_RUN, "level", "part", *Estimate.model_fields, *_COUNTS, "caveats")
VERDICT_COLUMNS = (*_RUN, "task", "id", "outcome", "truncated", "extracted", "reason")


def stored_scores(
    results: Path, names: list[str] | None = None, suite: str | None = None, profile: Profile | None = None
) -> list[Scores]:
    """The scores of the named runs or of all, in `profile` or in each that they have."""
    folders = [find_run(results, name, suite) for name in names] if names else list_runs(results, suite)
    if names:
        for folder in folders:
            folder.require_scores(profile)
    profiles = [profile] if profile else list(Profile)
    return [scores for folder in folders for each in profiles if (scores := folder.read_scores(each))]


def score_table(scores: Scores) -> Iterator[list[Any]]:
    """A row for the overall score, each category and each task, in the order of `SCORE_COLUMNS`."""
    parts = [
        ("overall", "overall", scores.overall),
        *(("category", name, found) for name, found in scores.categories.items()),
        *(("task", name, found) for name, found in scores.tasks.items()),
    ]
    for level, part, found in parts:
        row = _run(scores) | {"level": level, "part": part} | (found.model_dump() if found else {})
        row["caveats"] = " ".join(row.get("caveats", scores.caveats))
        yield [row.get(column) for column in SCORE_COLUMNS]


def verdict_table(scores: Scores) -> Iterator[list[Any]]:
    """A row for each item, in the order of `VERDICT_COLUMNS`."""
    run = _run(scores)
    for verdict in verdict_rows(scores):
        yield [(run | verdict)[column] for column in VERDICT_COLUMNS]


def _run(scores: Scores) -> dict[str, Any]:
    return scores.model_dump(mode="json", include=set(_RUN))
