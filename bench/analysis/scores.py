"""From verdicts to scores."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

from bench.core.enums import Outcome, Profile
from bench.core.errors import some
from bench.store.records import EarlyStop, Estimate, ItemVerdict, RunInfo, Scores, TaskScore
from bench.suite.model import Suite

Weights = Mapping[str, Mapping[str, float]]
"""By category and task."""


def suite_weights(suite: Suite) -> dict[str, dict[str, float]]:
    return {name: {task.name: task.weight for task in tasks} for name, tasks in suite.categories.items()}


def overall_shares(weights: Weights) -> dict[str, float]:
    """Each task's share in the overall score, in which all categories count alike."""
    return {
        task: weight / sum(tasks.values()) / len(weights)
        for tasks in weights.values()
        for task, weight in tasks.items()
    }


def clusters(task: str, verdicts: Iterable[ItemVerdict]) -> list[str]:
    return [verdict.cluster or f"{task}:{verdict.id}" for verdict in verdicts]


def estimate(verdicts: Sequence[ItemVerdict]) -> Estimate | None:
    """The score of some of one task's items. None if there are none, or one failed."""
    if not verdicts or any(verdict.outcome is Outcome.FAILED for verdict in verdicts):
        return None
    return _weighted({"": verdicts}, {"": 1})


def score_task(verdicts: Sequence[ItemVerdict], *, pending: int = 0, **facts: Any) -> TaskScore:
    """`facts` are the fields of `TaskScore` that verdicts do not hold: `total`, `data` and optional ones."""
    counts = Counter(verdict.outcome for verdict in verdicts)
    found = None if pending else estimate(verdicts)
    hopeful = sum(
        verdict.truncated or verdict.outcome in (Outcome.CORRECT, Outcome.NO_ANSWER) for verdict in verdicts
    )
    return TaskScore(
        **(found.model_dump() if found else dict.fromkeys(Estimate.model_fields)),
        n=len(verdicts) + pending,
        correct=counts[Outcome.CORRECT],
        no_answer=counts[Outcome.NO_ANSWER],
        truncated=sum(verdict.truncated for verdict in verdicts),
        failed=counts[Outcome.FAILED],
        pending=pending,
        ceiling=100 * hopeful / len(verdicts) if found else None,
        **facts,
    )


def score_run(
    info: RunInfo,
    weights: Weights,
    profile: Profile,
    tasks: Mapping[str, TaskScore],
    verdicts: Mapping[str, Sequence[ItemVerdict]],
    *,
    date: datetime,
    early_stop: EarlyStop | None = None,
) -> Scores:
    def combine(shares: Mapping[str, float]) -> Estimate | None:
        whole = all(name in tasks and tasks[name].score is not None for name in shares)
        return _weighted(verdicts, shares) if whole else None

    shares = overall_shares(weights)
    tasks = {name: tasks[name] for name in shares if name in tasks}
    return Scores(
        name=info.name,
        model=info.model,
        suite=info.suite,
        fingerprint=info.fingerprint,
        profile=profile,
        date=date,
        caveats=_gather({name: task.caveats for name, task in tasks.items()}),
        warnings=_gather({name: task.warnings for name, task in tasks.items()}),
        stopped_early=early_stop is not None,
        early_stop=early_stop,
        overall=combine(shares),
        categories={category: combine(members) for category, members in weights.items()},
        tasks=tasks,
        weights={category: dict(members) for category, members in weights.items()},
        verdicts={name: list(verdicts[name]) for name in tasks},
    )


def _gather(lines: Mapping[str, Sequence[str]]) -> list[str]:
    """Each distinct line once, behind the tasks that it is about."""
    about: dict[str, list[str]] = {}
    for task, texts in lines.items():
        for text in texts:
            about.setdefault(text, []).append(task)
    return [
        f"{'All tasks' if len(tasks) == len(lines) > 2 else some(tasks, 9)}: {text}"
        for text, tasks in about.items()
    ]


def _weighted(verdicts: Mapping[str, Sequence[ItemVerdict]], shares: Mapping[str, float]) -> Estimate:
    import numpy as np

    from bench.analysis.stats.means import Part, interval, mean, stderr

    parts = [
        Part(
            np.array([verdict.outcome is Outcome.CORRECT for verdict in verdicts[task]], dtype=float),
            clusters(task, verdicts[task]),
            share,
        )
        for task, share in shares.items()
    ]
    error, bounds = stderr(parts), interval(parts)
    return Estimate(
        score=100 * mean(parts),
        stderr=None if error is None else 100 * error,
        low=100 * bounds[0] if bounds else None,
        high=100 * bounds[1] if bounds else None,
    )
