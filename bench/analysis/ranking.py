"""Rank ranges over many runs."""

from collections.abc import Sequence

import numpy as np

from bench.analysis.mean import clusters
from bench.analysis.stats import paired
from bench.analysis.stats.means import Part
from bench.core.errors import InputError
from bench.store.scores import Scores, item_scores, overall_shares


def item_set(scores: Scores) -> tuple[str, ...]:
    """Equal for runs that answered the same items, and so can stand in one ranking."""
    tasks = (f"{name}:{task.data}:{task.n}" for name, task in scores.tasks.items())
    return (scores.suite, scores.fingerprint, scores.profile, *tasks)


def rank_ranges(runs: Sequence[Scores]) -> list[tuple[int, int]]:
    """The best and worst rank of each run, by paired tests of the overall score with Holm's correction.

    Every run needs an overall score and the same `item_set`.
    """
    if not runs:
        return []
    first = {task: clusters(task, verdicts) for task, verdicts in runs[0].verdicts.items()}
    rows: dict[str, list[list[float]]] = {task: [] for task in first}
    overall = []
    for run in runs:
        scores = {task: item_scores(verdicts) for task, verdicts in run.verdicts.items()}
        same_items = item_set(run) == item_set(runs[0]) and all(
            scores[task].keys() == items.keys() for task, items in first.items()
        )
        if run.overall is None or not same_items:
            raise InputError(
                f"The run {run.name} is incomplete, or answered other items than {runs[0].name}.",
                "Complete it on the same data, or move it out of the results.",
            )
        overall.append(run.overall.score)
        for task, items in first.items():
            rows[task].append([*map(scores[task].__getitem__, items)])
    parts = [
        Part(np.array(rows[task]), [*first[task].values()], share)
        for task, share in overall_shares(runs[0].weights).items()
    ]
    return paired.rank_ranges(np.array(overall), paired.pairwise_p(parts))
