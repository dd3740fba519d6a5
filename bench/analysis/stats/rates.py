"""By how much one set of speed samples is slower than another, allowing for their spread."""

from collections.abc import Sequence
from math import exp, log, sqrt
from statistics import NormalDist, fmean, variance
from typing import NamedTuple


class Slowdown(NamedTuple):
    """Shares of the baseline's rate. The bounds are empty where a side has a single sample."""

    share: float
    low: float | None
    high: float | None


def slowdown(base: Sequence[float], other: Sequence[float], alpha: float) -> Slowdown:
    """Welch's interval on the logarithms of the rates, which gives one for their ratio."""
    sides = [[log(rate) for rate in rates] for rates in (base, other)]
    ratio = fmean(sides[1]) - fmean(sides[0])
    if min(map(len, sides)) < 2:
        return Slowdown(1 - exp(ratio), None, None)
    squares = [(variance(side) / len(side), len(side) - 1) for side in sides]
    total, half = sum(square for square, _ in squares), 0.0
    if total:
        freedom = total**2 / sum(square**2 / count for square, count in squares)
        half = min(student(1 - alpha / 2, freedom) * sqrt(total), 10)
    return Slowdown(1 - exp(ratio), 1 - exp(ratio + half), 1 - exp(ratio - half))


def student(p: float, freedom: float) -> float:
    """The quantile of Student's t, from its integrated density. `p` is above a half."""
    import numpy as np

    # With t = sqrt(freedom) · tan(angle), the density is a power of the cosine over a finite range.
    angles = np.linspace(0, np.pi / 2, 20_001)
    areas = (np.cos((angles[1:] + angles[:-1]) / 2) ** (freedom - 1)).cumsum()
    found = sqrt(freedom) * float(np.tan(np.interp((2 * p - 1) * areas[-1], areas, angles[1:])))
    return max(found, NormalDist().inv_cdf(p))
