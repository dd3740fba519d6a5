"""Rank ranges over many runs."""

from collections.abc import Sequence

import numpy as np

from bench.analysis.scores import clusters, overall_shares
from bench.analysis.stats import paired
from bench.analysis.stats.means import Part
from bench.core.enums import Outcome
from bench.core.errors import InputError
from bench.store.records import Scores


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
    right: dict[str, list[list[bool]]] = {task: [] for task in runs[0].tasks}
    overall = []
    for run in runs:
        same_items = item_set(run) == item_set(runs[0]) and all(
            {verdict.id for verdict in run.verdicts[task]}
            == {verdict.id for verdict in runs[0].verdicts[task]}
            for task in right
        )
        if run.overall is None or not same_items:
            raise InputError(
                f"The run {run.name} is incomplete, or answered other items than {runs[0].name}.",
                "Complete it on the same data, or move it out of the results.",
            )
        overall.append(run.overall.score)
        for task, rows in right.items():
            outcomes = {verdict.id: verdict.outcome for verdict in run.verdicts[task]}
            rows.append([outcomes[verdict.id] is Outcome.CORRECT for verdict in runs[0].verdicts[task]])
    parts = [
        Part(np.array(right[task], dtype=float), clusters(task, runs[0].verdicts[task]), share)
        for task, share in overall_shares(runs[0].weights).items()
    ]
    return paired.rank_ranges(np.array(overall), paired.pairwise_p(parts))
