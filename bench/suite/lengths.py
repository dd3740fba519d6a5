"""The tasks of the suite `context` bear their length in their name, so that stored scores tell it too."""

import re

MODULE = "context"
BASELINE = "context_1k"
LONGEST_K = 1024
PER_TEXT = 10
"""The questions that share a text."""


def length_in(name: str) -> int | None:
    """The tokens of a task such as `context_8k`."""
    found = re.fullmatch(r"context_([1-9][0-9]{0,3})k", name)
    return int(found[1]) * 1024 if found and int(found[1]) <= LONGEST_K else None


def in_k(tokens: int) -> str:
    """8,192 as `8k`. A size that is no whole number of those stays as it is."""
    return f"{tokens:,} tokens" if tokens % 1024 else f"{tokens // 1024}k"
