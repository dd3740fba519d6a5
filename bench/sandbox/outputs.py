"""Whether an output is the expected one, by the official evaluator's rules. This runs outside the sandbox."""

import json
from decimal import Decimal
from typing import Any


def same_text(output: str, expected: str) -> bool:
    """Line by line, stripped: equal as text, or as lists of exact decimal numbers."""
    output, expected = output.strip(), expected.strip()
    if output == expected:
        return True
    if output.count("\n") != expected.count("\n"):
        return False
    return all(
        line == wanted or _same_line(line.strip(), wanted.strip())
        for line, wanted in zip(output.split("\n"), expected.split("\n"), strict=True)
    )


def _same_line(line: str, wanted: str) -> bool:
    if line == wanted:
        return True
    numbers = wanted.split()
    words = line.split(maxsplit=len(numbers))
    try:
        return len(words) == len(numbers) and all(
            Decimal(word) == Decimal(number) for word, number in zip(words, numbers, strict=True)
        )
    except (ArithmeticError, ValueError):
        return False


def same_value(described: str, expected: str) -> bool:
    """Whether a result, as `inside.results` described it, `==` the JSON text `expected`.

    Raises ValueError if `expected` is not JSON.
    """
    # Large results are lists of numbers, where spaces mean nothing and equal text saves parsing.
    if described == expected.replace(", ", ",") and not any(sign in expected for sign in '"{N'):
        return True
    wanted = _loads(expected)
    # No equal value is written so much longer, and parsing could take gigabytes.
    if len(described) > 16 * len(expected) + 4096:
        return False
    try:
        return bool(_loads(described, object_hook=_restore) == wanted)
    except (ValueError, TypeError, RecursionError):
        return False


def _loads(text: str, **options: Any) -> Any:
    try:
        return json.loads(text, **options)
    except ValueError:
        # Python refuses to read an int of over 4,300 digits. A Decimal compares the same.
        return json.loads(text, parse_int=Decimal, **options)


def _restore(tagged: dict[str, Any]) -> object:
    if "mapping" in tagged:
        return dict(tagged["mapping"])
    return _Array(tagged["array"]) if "array" in tagged else object()


class _Array:
    """A numpy value with one element, which equals that element in any number of brackets."""

    def __init__(self, element: object) -> None:
        self._element = element

    def __eq__(self, other: object) -> bool:
        while isinstance(other, list) and len(other) == 1:
            other = other[0]
        return self._element == other

    def __hash__(self) -> int:
        return hash(self._element)
