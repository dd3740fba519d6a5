"""Carries a function's result to the host, so that `==` there decides as it would have here.

The form is JSON. An object has one key, which says what it stands for: `mapping`, `array` or `other`.
"""

import sys
from collections import UserList, UserString
from collections.abc import Mapping
from contextlib import suppress
from json import JSONEncoder
from numbers import Number
from typing import Any

_PLAIN = frozenset({type(None), bool, int, float, str})
_OTHER = {"other": None}
_encode = JSONEncoder(separators=(",", ":"), check_circular=False).encode


def describe(result: object) -> str:
    try:
        return _encode(_plain(result, 0))
    except ValueError:  # An integer past the limit on digits, which no expected value can hold.
        return _encode(_OTHER)


def _plain(value: Any, depth: int) -> object:
    if type(value) in _PLAIN:
        return value
    if depth > 100:
        raise ValueError("nested without end")
    if isinstance(value, list | UserList):
        if type(value) is list and _PLAIN.issuperset(map(type, value)):
            return value
        return [_plain(each, depth + 1) for each in value]
    if isinstance(value, Mapping):
        return {"mapping": [[_plain(part, depth + 1) for part in pair] for pair in value.items()]}
    numpy = sys.modules.get("numpy")
    if numpy and isinstance(value, numpy.ndarray | numpy.generic):
        # Comparing gives an array, which has a truth value only if it has one element.
        return {"array": _plain(value.item(), depth + 1)} if value.size == 1 else _OTHER
    if isinstance(value, str | UserString):
        return "".join(map(str, value))
    return _number(value) if isinstance(value, Number) else _OTHER


def _number(value: Any) -> object:
    """A Decimal, Fraction or complex number equals a JSON number only if it is exactly an int or a float."""
    for kind in (int, float):
        with suppress(ArithmeticError, ValueError, TypeError):
            if (exact := kind(value.real)) == value:
                return exact
    return _OTHER
