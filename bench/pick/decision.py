"""One candidate against the baseline: within the margin, worse, or not known yet.

The decision depends only on the verdicts, at looks that were fixed beforehand. So it is the same whether they
have just arrived or are stored, and however often the command was interrupted.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import ceil, sqrt
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from bench.analysis.stats.losses import Sample
from bench.analysis.stats.means import Floats
from bench.pick.design import ALPHA, Design, Look
from bench.store.picks import Loss, Standing

_normal = NormalDist()
_LIKELY = _normal.inv_cdf(0.8)
_TO_PASS, _TO_FAIL = _normal.inv_cdf(0.05), _normal.inv_cdf(0.6)
"""A candidate is left undecided once the remaining items give it less than these chances of a verdict."""
_PATIENT_SHARE, _PATIENT_ITEMS = 0.25, 300
"""Before that much, only a verdict ends a candidate's turn."""


class Marks(NamedTuple):
    """A run's score from 0 to 1 on the first items of the order. The two differ where an attempt failed."""

    least: Floats
    most: Floats

    @property
    def items(self) -> int:
        return len(self.least)


@dataclass(frozen=True)
class Decision:
    verdict: Standing
    look: Look | None
    """The one that it rests on. Empty if there are too few verdicts for the first."""
    is_final: bool
    """No more items are to be asked."""


class Trial:
    """The test that every candidate of a pick takes."""

    def __init__(
        self, design: Design, margin: float, planned: int, clusters: Iterable[Hashable] | None = None
    ) -> None:
        """`margin` is in points. `clusters` has one for each of the first `planned` items of the order."""
        self.design, self.margin, self.planned = design, margin / 100, planned
        self.looks = [look for look in design.looks if look.items <= planned]
        numbers: dict[Hashable, int] = {}
        named = range(planned) if clusters is None else clusters
        self._clusters = np.array([numbers.setdefault(cluster, len(numbers)) for cluster in named])
        self._tasks = np.array([task for task, _ in design.order[:planned]])
        self._weights = {}
        for look in self.looks:
            counts = design.counts(look.items)
            each = [design.shares[task] / counts[task] for task, _ in design.order[: look.items]]
            self._weights[look] = np.array(each)

    def decide(self, base: Marks, marks: Marks) -> Decision:
        """A failed attempt counts as whichever outcome speaks against the verdict in question."""
        last = None
        for look in self.looks:
            if look.items > min(base.items, marks.items):
                break
            last, (best, worst) = look, self._samples(base, marks, look)
            if worst.z(self.margin) > look.z_within:
                return Decision(Standing.WITHIN, look, is_final=True)
            if best.z(self.margin) < -look.z_worse:
                return Decision(Standing.WORSE, look, is_final=True)
        # Giving up spends none of the risk, so verdicts that are stored beyond that point still count.
        is_final = last is not None and (last == self.looks[-1] or self._is_hopeless(best, worst, last))
        return Decision(Standing.UNDECIDED, last, is_final)

    def loss(self, base: Marks, marks: Marks, look: Look) -> Loss:
        return self._loss(base, marks, look, look.z_worse, look.z_within)

    def lost_categories(
        self, base: Marks, marks: Marks, look: Look, categories: Mapping[str, Sequence[str]]
    ) -> dict[str, Loss]:
        """Those with a loss over the margin that is clearly above 0, allowing for their number."""
        members = {name: np.isin(self._tasks[: look.items], tasks) for name, tasks in categories.items()}
        members = {name: among for name, among in members.items() if among.any()}
        if len(members) < 2:
            return {}
        z = _normal.inv_cdf(1 - ALPHA / 2 / len(members))
        losses = {name: self._loss(base, marks, look, z, z, among) for name, among in members.items()}
        return {
            name: loss
            for name, loss in losses.items()
            if loss.low > 0 and loss.difference > 100 * self.margin
        }

    def failed_items(self, base: Marks, marks: Marks, look: Look) -> int:
        best, worst = _differences(base, marks, look)
        return int((best < worst).sum())

    def worth_needed(self, base: Marks, marks: Marks, look: Look) -> float | None:
        """The information that would probably give a verdict, if the loss is what it now seems to be."""
        best, worst = self._samples(base, marks, look)
        last = self.design.looks[-1]
        sample, needed = (best, last.z_worse) if best.loss > self.margin else (worst, last.z_within)
        if (z := abs(sample.z(self.margin))) < 0.1 or best.loss <= self.margin <= worst.loss:
            return None
        return max(look.worth * ((needed + _LIKELY) / z) ** 2, look.worth * 1.1)

    def showable_margin(self, differing: float) -> float:
        """In points: an equal candidate passes this margin four times in five, if so many verdicts differ."""
        last = self.looks[-1]
        shares = np.bincount(self._clusters[: last.items], self._weights[last])
        sample = Sample(0, differing, 1 / float(shares @ shares))
        return ceil(1000 * sample.bound(last.z_within + _LIKELY)) / 10

    def _is_hopeless(self, best: Sample, worst: Sample, look: Look) -> bool:
        last = self.looks[-1]
        seen = look.worth / last.worth
        if look.worth < _PATIENT_SHARE * self.design.worth(self.design.quick_items):
            return False
        # The chances of each verdict at the last look, with nothing assumed about the true loss.
        to_pass = (worst.z(self.margin) - last.z_within * sqrt(seen)) / sqrt(1 - seen)
        to_fail = (-best.z(self.margin) - last.z_worse * sqrt(seen)) / sqrt(1 - seen)
        return look.items >= _PATIENT_ITEMS and to_pass < _TO_PASS and to_fail < _TO_FAIL

    def _samples(self, base: Marks, marks: Marks, look: Look) -> tuple[Sample, Sample]:
        weights, clusters = self._weights[look], self._clusters[: look.items]
        best, worst = (Sample.of(each, weights, clusters) for each in _differences(base, marks, look))
        return best, worst

    def _loss(
        self, base: Marks, marks: Marks, look: Look, down: float, up: float, among: "np.ndarray | int" = 1
    ) -> Loss:
        weights, clusters = self._weights[look] * among, self._clusters[: look.items]
        weights /= weights.sum()
        best, worst = _differences(base, marks, look)
        return Loss(
            difference=100 * float(weights @ np.clip(0, best, worst)),
            low=100 * Sample.of(best, weights, clusters).bound(-down),
            high=100 * Sample.of(worst, weights, clusters).bound(up),
        )


def _differences(base: Marks, marks: Marks, look: Look) -> tuple[Floats, Floats]:
    """The loss on each item, at best and at worst."""
    n = look.items
    return base.least[:n] - marks.most[:n], base.most[:n] - marks.least[:n]
