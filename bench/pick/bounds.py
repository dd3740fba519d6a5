"""The thresholds of a test that is looked at several times."""

from collections.abc import Sequence
from math import sqrt

import numpy as np

_EDGES = np.linspace(-6, 7, 521)
_CELLS = (_EDGES[1:] + _EDGES[:-1]) / 2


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
