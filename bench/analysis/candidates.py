"""Stored runs against a baseline: is each within a margin of its score, and of its speed?"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

import numpy as np
from pydantic import BaseModel

from bench.analysis.pairs import Pair, difference, pair_runs
from bench.analysis.stats.losses import Sample
from bench.analysis.stats.means import Z95
from bench.analysis.stats.paired import ALPHA
from bench.analysis.stats.rates import slowdown
from bench.core.errors import some
from bench.store.picks import Loss, Standing
from bench.store.records import Memory
from bench.store.run import Run
from bench.store.scores import Scores, overall_shares
from bench.store.speed_records import Measurement, StoredSpeed

_FEW_FLIPS = 30
"""With fewer items that differ, their spread is too rough a guess to pass a candidate by."""


class RunFigures(BaseModel):
    name: str
    score: float | None
    """Overall, or weighted over the tasks that were compared."""
    tokens_per_s: float | None
    """Generation at the shortest context that the baseline has too."""
    size_bytes: int | None
    memory: Memory | None
    tokens_per_item: float | None
    hardware: str | None
    notes: list[str] = []


class SpeedLoss(BaseModel):
    """How much slower than the baseline, in percent, with a 95% interval."""

    context: int
    figure: Literal["generation", "prompt"]
    difference: float
    low: float | None
    high: float | None
    verdict: Standing


class Judged(RunFigures):
    verdict: Standing
    """Of score and speed together, where both have a margin."""
    loss: Loss | None = None
    items: int = 0
    lost_categories: dict[str, Loss] = {}
    speed: list[SpeedLoss] = []


def figures_of(run: Run, scores: Scores | None, tasks: Sequence[str], context: int | None) -> RunFigures:
    info, speed = run.read_info(), run.read_speed()
    shares = overall_shares(scores.weights) if scores else {}
    done = [(scores.tasks[task], shares[task]) for task in tasks if scores and task in scores.tasks]

    def mean(values: Sequence[float | None]) -> float | None:
        if not values or len(values) < len(tasks) or None in values:
            return None
        return float(np.average(np.array(values), weights=[share for _, share in done]))

    rows = [row for row in (speed.main.contexts if speed else ()) if context in (None, row.context)]
    rate = rows[0].generation_tokens_per_s if rows else None
    return RunFigures(
        name=run.name,
        score=mean([task.score for task, _ in done]),
        tokens_per_s=rate.median if rate else None,
        size_bytes=(info.size_bytes if info else None) or (speed.main.server.size_bytes if speed else None),
        memory=info.memory if info else None,
        tokens_per_item=mean([task.cost.tokens_per_item for task, _ in done]),
        hardware=(info.hardware if info else None) or (speed.main.hardware if speed else None),
    )


def judge_quality(found: Judged, base: Scores, scores: Scores, margin: float) -> Standing:
    """Fills in the loss of `found`."""
    pairs, shares = pair_runs(base, scores), overall_shares(base.weights)
    found.loss = loss = _loss(pairs, {task: shares[task] for task in pairs})
    found.items = sum(map(len, pairs.values()))
    members = {name: tasks for name, tasks in base.weights.items() if tasks.keys() <= pairs.keys()}
    for name, tasks in members.items() if len(members) > 1 else ():
        within = difference(pairs, tasks)
        if within.p < ALPHA / len(members) and within.difference > margin:
            found.lost_categories[name] = _loss(pairs, tasks)
    # A run that broke off in the very task that it is worse at must not pass.
    if open_tasks := [task for run in (base, scores) for task in run.tasks if run.tasks[task].score is None]:
        found.notes.append(f"It cannot pass while {some(sorted(set(open_tasks)))} is unfinished in one run.")
        return Standing.UNDECIDED
    return _verdict(loss.low, loss.high, margin)


def judge_speed(
    found: Judged, base: StoredSpeed | None, speed: StoredSpeed | None, margin: float
) -> Standing:
    """Fills in the speed of `found`: generation and prompt speed at every context that both have."""
    route = next((route for route in (base.routes if base else ()) if speed and route in speed.routes), None)
    ours, theirs = (dict(_rates(each.routes[route])) if each and route else {} for each in (base, speed))
    common = [key for key in ours if key in theirs]
    for context, figure in common:
        rates = ours[context, figure], theirs[context, figure]
        share, low, high = (None if each is None else 100 * each for each in slowdown(*rates, ALPHA))
        # Among many figures, one would look worse by chance.
        sure = slowdown(*rates, ALPHA / len(common)).low
        verdict = _verdict(None if sure is None else 100 * sure, high, margin)
        found.speed.append(
            SpeedLoss(context=context, figure=figure, difference=share, low=low, high=high, verdict=verdict)
        )
    if not common:
        found.notes.append("It has no speed at a route and context of the baseline's: run `bench speed`.")
        return Standing.UNDECIDED
    if missing := sorted({context for context, figure in ours if (context, figure) not in theirs}):
        found.notes.append(f"It lacks a figure at context {some([f'{each:,}' for each in missing])}.")
    if any(loss.verdict is Standing.UNDECIDED for loss in found.speed):
        found.notes.append("Its speed samples spread too widely to tell: measure with more --repetitions.")
    has_failed = bool(
        speed and route and {each.context for each in speed.routes[route].failed} & set(missing)
    )
    return joined([*(loss.verdict for loss in found.speed), *[Standing.UNDECIDED] * has_failed])


def joined(verdicts: Sequence[Standing]) -> Standing:
    return next((each for each in (Standing.WORSE, Standing.UNDECIDED) if each in verdicts), Standing.WITHIN)


def _verdict(low: float | None, high: float | None, margin: float) -> Standing:
    if high is not None and high < margin:
        return Standing.WITHIN
    return Standing.WORSE if low is not None and low > margin else Standing.UNDECIDED


def _loss(pairs: Mapping[str, Sequence[Pair]], shares: Mapping[str, float]) -> Loss:
    found = difference(pairs, shares)
    low, high = (-100.0, 100.0) if found.low is None or found.high is None else (found.low, found.high)
    if found.only_a + found.only_b < _FEW_FLIPS:
        rows = [(task, pair) for task in shares for pair in pairs[task]]
        weights = np.array([shares[task] / len(pairs[task]) for task, _ in rows])
        names = [pair.a[0].cluster or f"{task}:{pair.id}" for task, pair in rows]
        clusters = np.unique(names, return_inverse=True)[1]
        sample = Sample.of(np.array([pair.difference for _, pair in rows]), weights / weights.sum(), clusters)
        low, high = min(low, 100 * sample.bound(-Z95)), max(high, 100 * sample.bound(Z95))
    return Loss(difference=found.difference, low=low, high=high)


def _rates(
    measurement: Measurement,
) -> Iterator[tuple[tuple[int, Literal["generation", "prompt"]], list[float]]]:
    for row in measurement.contexts:
        if row.generation_tokens_per_s:
            rates = [sample.generation_tokens_per_s for sample in row.counted]
            yield (row.context, "generation"), [*filter(None, rates)] or [row.generation_tokens_per_s.median]
        if row.prompt_tokens_per_s:
            rates = [sample.prompt_tokens_per_s for sample in row.counted]
            yield (row.context, "prompt"), [*filter(None, rates)] or [row.prompt_tokens_per_s.median]
