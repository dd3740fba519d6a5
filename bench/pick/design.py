"""The order of the items, and the looks at them. Both are fixed before any verdict is known."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from bench.pick.bounds import thresholds

ALPHA = 0.05
"""The most that chance can pass any of the candidates, and the most that it can call one of them worse."""
_KEPT_FOR_FULL = 0.1
"""The part of that which profile quick leaves unspent, so that going on to full keeps the guarantee."""
_LOOKS_AT = (0.03, 0.06, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5, 0.6, 0.7, 0.8, 0.9)
"""Shares of the information in profile quick."""
_EARLY_CANDIDATES = 8
"""Early looks allow for this many, so that a further candidate does not undo another's early pass."""
_GROWTH, _LEAST_GAIN = 1.2, 1.01
_FEWEST_ITEMS, _FEWEST_MORE = 20, 10


class Look(NamedTuple):
    items: int
    worth: float
    """The equally weighted items that would give the same error."""
    z_within: float
    z_worse: float


class Design:
    def __init__(
        self, shares: Mapping[str, float], quick: Mapping[str, int], full: Mapping[str, int], candidates: int
    ) -> None:
        """`quick` and `full` give each task's items in those profiles."""
        self.shares = {task: shares[task] / sum(shares[each] for each in quick) for task in quick}
        # A task adds share² / n to the variance, so each next item is the one that takes most off that.
        turns = sorted(
            (n >= quick[task], n * (n + 1) / share**2, task, n)
            for task, share in self.shares.items()
            for n in range(full[task])
        )
        self.order = [(task, n) for *_, task, n in turns]
        """Each item as its task and its place in that task's sample. All of quick comes first."""
        self.quick_items = sum(quick.values())
        steps = [self.shares[task] ** 2 * (-1 / (n * (n + 1)) if n else 1) for task, n in self.order]
        self._worths = 1 / np.cumsum(steps)
        self._worths[: len(quick) - 1] = 0  # Until each task has an item, there is no overall score.
        sizes = self._sizes()
        worths = [self.worth(size) for size in sizes]
        # Passing is saved for the late looks, where it is likeliest. Leaving pays most at the early ones.
        quick_worth = self.worth(self.quick_items)
        sharing = [max(candidates, _EARLY_CANDIDATES if each < quick_worth else 1) for each in worths]
        within = thresholds(
            worths,
            [ALPHA / count * self._spent(each, 3) for each, count in zip(worths, sharing, strict=True)],
        )
        worse = thresholds(worths, [ALPHA * self._spent(each, 1) for each in worths])
        self.looks = [Look(*row) for row in zip(sizes, worths, within, worse, strict=True)]

    def worth(self, items: int) -> float:
        return float(self._worths[items - 1])

    def items_for(self, worth: float) -> int | None:
        """How many items give so much information. None if all of them do not."""
        count = int(np.searchsorted(self._worths, worth)) + 1
        return count if count <= len(self.order) else None

    def counts(self, items: int) -> Counter[str]:
        return Counter(task for task, _ in self.order[:items])

    def look_at(self, items: int) -> Look | None:
        """The last look that so many items allow."""
        return next((look for look in reversed(self.looks) if look.items <= items), None)

    def _sizes(self) -> list[int]:
        quick, full = self.quick_items, len(self.order)
        sizes: list[int] = []
        for size in (self.items_for(share * self.worth(quick)) or quick for share in _LOOKS_AT):
            if (sizes[-1] + _FEWEST_MORE if sizes else _FEWEST_ITEMS) <= size <= quick - _FEWEST_MORE:
                sizes.append(size)
        sizes.append(size := quick)
        while (size := int(size * _GROWTH) + _FEWEST_MORE) < full:
            if self.worth(sizes[-1]) * _LEAST_GAIN < self.worth(size) < self.worth(full) / _LEAST_GAIN:
                sizes.append(size)
        return sizes + [full] * (full > quick)

    def _spent(self, worth: float, power: int) -> float:
        """The share of the risk that is used up at this amount of information."""
        quick, full = self.worth(self.quick_items), self.worth(len(self.order))
        kept = _KEPT_FOR_FULL if full > quick else 0
        if worth <= quick:
            return (1 - kept) * (worth / quick) ** power
        return 1 - kept * (full - worth) / (full - quick)
