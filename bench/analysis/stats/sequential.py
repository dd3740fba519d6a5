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


def log_evidence(differences: Floats, bound: float, gap: float = 0.0, doubts: Floats | None = None) -> Floats:
    """The logarithm of the evidence against `gap`, after each difference. No difference exceeds `bound`.

    A difference may be off by its doubt to either side. Each bet then takes the side that is worse for it.
    """
    stakes = _STAKES / (bound + abs(gap))
    gains = np.outer(differences - gap, stakes)
    if doubts is not None:
        gains -= np.outer(doubts, np.abs(stakes))
    return _log_mean(np.log1p(gains).cumsum(axis=0))


class Evidence:
    """The evidence against no gap, one difference at a time."""

    def __init__(self, bound: float) -> None:
        self.bound = bound
        self.differences: list[float] = []
        self.doubts: list[float] = []
        self._log_wealth = np.zeros(len(_STAKES))

    def add(self, difference: float, doubt: float = 0.0) -> None:
        self.differences.append(difference)
        self.doubts.append(doubt)
        self._log_wealth += np.log1p((_STAKES * difference - np.abs(_STAKES) * doubt) / self.bound)

    @property
    def value(self) -> float:
        return float(np.exp(_log_mean(self._log_wealth)))


def confidence_sequence(
    differences: Sequence[float], bound: float, doubts: Sequence[float] = ()
) -> tuple[float, float]:
    """The 95% range of the gaps that the evidence never ruled out, to a tenth of a point."""
    values, threshold = np.asarray(differences), log(20)
    unknown = np.asarray(doubts) if any(doubts) else None
    peaks = np.array([log_evidence(values, bound, gap, unknown).max() for gap in _GRID])
    # On unlucky data every gap is ruled out at some time. The one with the least evidence against it stays.
    standing = np.flatnonzero((peaks < threshold) | (peaks == peaks.min()))
    return float(_GRID[max(standing[0] - 1, 0)]), float(_GRID[min(standing[-1] + 1, len(_GRID) - 1)])


def _log_mean(logs: Floats) -> Floats:
    peak = logs.max(axis=-1, keepdims=True)
    return np.asarray(peak[..., 0] + np.log(np.exp(logs - peak).mean(axis=-1)))
