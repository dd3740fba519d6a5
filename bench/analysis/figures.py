"""Figures as the tables of several commands write them."""

from bench.core import sizes

UNKNOWN = "–"


def size(count: int | None) -> str:
    return UNKNOWN if count is None else sizes.size(count)


def rate(value: float | None) -> str:
    return UNKNOWN if value is None else f"{value:,.{0 if value >= 100 else 1}f}"


def span(low: float | None, high: float | None) -> str:
    return UNKNOWN if low is None or high is None else f"{low:z.1f} to {high:z.1f}"
