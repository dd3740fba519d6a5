"""Amounts of memory as people type and read them."""

import re

from bench.core.errors import InputError

_SIZE = re.compile(r"([0-9]{1,9}(?:\.[0-9]{1,9})?) ?([kmgt])(i?)b?")


def parse_size(option: str, typed: str | int) -> int:
    """The bytes in `12GB`, `11.5 GiB` or `800M`. From Python, a number counts as bytes."""
    count = typed if isinstance(typed, int) else 0
    if isinstance(typed, str) and (found := _SIZE.fullmatch(typed.strip().lower())):
        count = round(float(found[1]) * (1024 if found[3] else 1000) ** ("kmgt".index(found[2]) + 1))
    if count <= 0:
        raise InputError(
            f"{option} cannot be {str(typed)[:40]!r}.", "Give a size with its unit, such as 12GB or 24GiB."
        )
    return count


def size(count: float) -> str:
    if count >= 999.5e6:
        return f"{count / 1e9:,.1f} GB"
    return f"{count / 1e6:.0f} MB" if count >= 999.5e3 else f"{count / 1e3:.0f} kB"
