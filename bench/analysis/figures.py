"""Figures as the tables of several commands write them."""

UNKNOWN = "–"


def size(count: int | None) -> str:
    """Bytes, in the decimal units that model hubs use."""
    if count is None:
        return UNKNOWN
    return f"{count / 1e9:,.1f} GB" if count >= 999.5e6 else f"{count / 1e6:.0f} MB"


def rate(value: float | None) -> str:
    return UNKNOWN if value is None else f"{value:,.{0 if value >= 100 else 1}f}"


def span(low: float | None, high: float | None) -> str:
    return UNKNOWN if low is None or high is None else f"{low:z.1f} to {high:z.1f}"
