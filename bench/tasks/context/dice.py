"""Choices that follow from a seed alone. Python's `random` may choose otherwise in a later version."""

import hashlib
import struct
from collections.abc import Iterator, Sequence
from itertools import count
from typing import TypeVar

Choice = TypeVar("Choice")

_BLOCK = struct.Struct("<256I")


class Dice:
    def __init__(self, seed: str) -> None:
        self._numbers = _numbers(seed)

    def below(self, limit: int) -> int:
        return next(self._numbers) % limit

    def share(self) -> float:
        """From 0 up to, but not including, 1."""
        return next(self._numbers) / 2**32

    def pick(self, choices: Sequence[Choice]) -> Choice:
        return choices[next(self._numbers) % len(choices)]


def _numbers(seed: str) -> Iterator[int]:
    for block in count():
        yield from _BLOCK.unpack(hashlib.shake_128(f"{seed}\0{block}".encode()).digest(_BLOCK.size))
