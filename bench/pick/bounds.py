"""The statistics behind a pick. Losses are fractions here, not points."""

from collections.abc import Sequence
from math import sqrt
from typing import NamedTuple

import numpy as np

from bench.analysis.stats.means import Floats

_EDGES = np.linspace(-6, 7, 521)
_CELLS = (_EDGES[1:] + _EDGES[:-1]) / 2
_HALVINGS = 40


def thresholds(worths: Sequence[float], spent: Sequence[float]) -> list[float]:
    """The z to pass at each look, so that chance alone has passed by then with the probability `spent`.

    `worths` are the looks' amounts of information. This is the spending of Lan and DeMets (Biometrika 70,
    1983): the distribution of the paths that have not passed yet is carried from each look to the next.
    """
    found: list[float] = []
    mass = np.exp(-(_CELLS**2) / 2)
    mass /= mass.sum()
    for look, worth in enumerate(worths):
        if look:
            kept = min(worths[look - 1] / worth, 0.999)  # A narrower step would fall between the cells.
            step = np.exp(-(np.subtract.outer(_CELLS, sqrt(kept) * _CELLS) ** 2) / (2 * (1 - kept)))
            mass = (step / step.sum(axis=0)) @ mass
        due = spent[look] - (spent[look - 1] if look else 0)
        above = np.append(0, mass[::-1].cumsum())
        found.append(float(np.interp(due, above, _EDGES[::-1])))
        mass = mass * np.clip((found[-1] - _EDGES[:-1]) / np.diff(_EDGES), 0, 1)
    return found


class Sample(NamedTuple):
    """Paired differences, as the equally weighted and independent items that would tell as much."""

    loss: float
    differing: float
    """The share of those items on which the verdicts differ."""
    size: float

    @classmethod
    def of(cls, differences: Floats, weights: Floats, clusters: "np.ndarray") -> "Sample":
        """`weights` add up to 1. Items with one number in `clusters` count as one."""
        terms, shares = np.bincount(clusters, weights * differences), np.bincount(clusters, weights)
        size = 1 / float(shares @ shares)
        return cls(float(terms.sum()), min(1.0, size * float(terms @ terms)), size)

    def deviation(self, loss: float) -> float:
        """Of one item's difference, as it most likely is if the true loss is `loss`.

        This is Tango's score test (Statistics in Medicine 17, 1998). Unlike the spread that was seen, it does
        not vanish where few verdicts differ, which would pass a candidate on a handful of items.
        """
        lost, won = (max(0.0, self.differing + sign * self.loss) / 2 for sign in (1, -1))
        linear = (2 - lost + won) * loss - lost - won
        wins = (sqrt(max(0.0, linear**2 + 8 * won * loss * (1 - loss))) - linear) / 4
        return sqrt(max(2 * wins + loss * (1 - loss), 1e-12))

    def z(self, loss: float) -> float:
        """By how many standard errors the sample's loss lies below `loss`."""
        return (loss - self.loss) * sqrt(self.size) / self.deviation(loss)

    def bound(self, z: float) -> float:
        """The loss that the sample lies `z` errors below. A negative `z` gives a lower bound."""
        low, high = (self.loss, 1.0) if z > 0 else (-1.0, self.loss)
        for _ in range(_HALVINGS):
            middle = (low + high) / 2
            low, high = (middle, high) if self.z(middle) < z else (low, middle)
        return high if z > 0 else low
