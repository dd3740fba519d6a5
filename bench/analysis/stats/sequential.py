"""A test of a gap that stays valid however often it is looked at.

It bets on each next difference. With no true gap, the wealth ever reaches 1/α with probability at most α
(Waudby-Smith and Ramdas, "Estimating means of bounded random variables by betting", arXiv:2010.09686).
"""

from collections.abc import Sequence
from math import log

import numpy as np

from bench.analysis.stats.means import Floats

STOP_AT = 100.0
"""Stopping early spends 1% of false alarms, which leaves `FINAL_ALPHA` for one test at the end."""
FINAL_ALPHA = 0.04
_STAKES = np.array([sign * stake for sign in (1, -1) for stake in (0.05, 0.1, 0.2, 0.4, 0.8)])
_GRID = np.linspace(-1, 1, 2001)


def log_evidence(differences: Floats, bound: float, gap: float = 0.0) -> Floats:
    """The logarithm of the evidence against `gap`, after each difference. None exceeds `bound` in size."""
    bets = np.log1p(np.outer(differences - gap, _STAKES / (bound + abs(gap))))
    return _log_mean(bets.cumsum(axis=0))


class Evidence:
    """The evidence against no gap, one difference at a time."""

    def __init__(self, bound: float) -> None:
        self.bound = bound
        self.differences: list[float] = []
        self._log_wealth = np.zeros(len(_STAKES))

    def add(self, difference: float) -> None:
        self.differences.append(difference)
        self._log_wealth += np.log1p(_STAKES * difference / self.bound)

    @property
    def value(self) -> float:
        return float(np.exp(_log_mean(self._log_wealth)))


def confidence_sequence(differences: Sequence[float], bound: float) -> tuple[float, float]:
    """The 95% range of the gaps that the evidence never ruled out, to a tenth of a point."""
    values, threshold = np.asarray(differences), log(20)
    peaks = np.array([log_evidence(values, bound, gap).max() for gap in _GRID])
    # On unlucky data every gap has been ruled out at some time; the least so then stands.
    standing = np.flatnonzero((peaks < threshold) | (peaks == peaks.min()))
    return float(_GRID[max(standing[0] - 1, 0)]), float(_GRID[min(standing[-1] + 1, len(_GRID) - 1)])


def _log_mean(logs: Floats) -> Floats:
    peak = logs.max(axis=-1, keepdims=True)
    return np.asarray(peak[..., 0] + np.log(np.exp(logs - peak).mean(axis=-1)))
