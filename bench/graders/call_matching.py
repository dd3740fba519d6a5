"""Whether tool calls are the expected ones, by the rules of BFCL's checker for Python.

The rules have quirks, such as types that are checked only one level deep. They are kept, so that the
verdicts are the official ones.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from typing_extensions import TypedDict

OMITTED = ""
"""Among the accepted values, this makes a parameter or an object's member optional."""

_TYPES: dict[str, type] = {
    "any": str,
    "array": list,
    "boolean": bool,
    "dict": dict,
    "float": float,
    "integer": int,
    "string": str,
    "tuple": list,
}
_IGNORED = str.maketrans("'", '"', " ,./-_*^")

Call = tuple[str, Mapping[str, Any]]
"""A function's name and its arguments."""


class Expected(TypedDict):
    name: str
    accepted: dict[str, list[Any]]
    """The right values of each parameter."""
    required: list[str]
    types: dict[str, list[str]]
    """Each declared parameter's type in BFCL's words, followed by that of its elements if it has any."""


def mismatch(calls: Sequence[Call], expected: Sequence[Expected]) -> str | None:
    """Why the calls are not the expected ones, in any order. None if they are."""
    if len(calls) != len(expected):
        return f"{len(calls):,} call{'s' * (len(calls) != 1)}, not {len(expected)}"
    unused = list(calls)
    # Each expected call takes the first that fits, even if a later one needed just that one.
    for wanted in expected:
        reasons = []
        for place, (name, arguments) in enumerate(unused):
            if name == wanted["name"]:
                if not (reason := _wrong_arguments(arguments, wanted)):
                    del unused[place]
                    break
                reasons.append(reason)
        else:
            return reasons[0] if reasons else f"no call of {wanted['name']}"
    return None


def _wrong_arguments(arguments: Mapping[str, Any], wanted: Expected) -> str | None:
    accepted, types = wanted["accepted"], wanted["types"]
    needed = [*wanted["required"], *(name for name, values in accepted.items() if OMITTED not in values)]
    if missing := [name for name in needed if name not in arguments]:
        return f"the argument {missing[0]} is missing"
    for name, value in arguments.items():
        if name not in types or name not in accepted:
            return "an argument that was not asked for"
        if problem := _wrong_value(value, accepted[name], *(_TYPES[each] for each in types[name])):
            return f"the argument {name} has {problem}"
    return None


def _wrong_value(value: Any, accepted: list[Any], declared: type, elements: type | None = None) -> str | None:
    given = float if declared is float and type(value) is int else type(value)
    of_key = _type_of(accepted) or declared
    if given not in (declared, of_key):
        return "the wrong type"
    if given is declared and elements and not any(_elements_fit(value, each, elements) for each in accepted):
        return "elements of the wrong type"
    if of_key is not declared:  # The key names a variable, or disagrees with the schema.
        is_right = value in accepted
    elif declared is dict:
        is_right = any(_is_object(value, each) for each in accepted)
    elif declared is list:
        same = _is_object if elements is dict else _is_same
        lists = (each for each in accepted if isinstance(each, list | str) and len(each) == len(value))
        is_right = any(all(map(same, value, each)) for each in lists)
    else:
        is_right = any(_is_same(value, each) for each in accepted)
    return None if is_right else "a wrong value"


def _type_of(values: Sequence[Any]) -> type | None:
    return next((type(value) for value in values if value != OMITTED), None)


def _elements_fit(values: list[Any], accepted: Any, declared: type) -> bool:
    if not isinstance(accepted, list):
        return True
    allowed = (declared, _type_of(accepted))
    return all(type(value) in allowed for value in values)


def _is_object(value: Any, accepted: Any) -> bool:
    """`accepted` has a list of right values for each member."""
    if not (isinstance(value, dict) and isinstance(accepted, dict)) or value.keys() - accepted.keys():
        return False
    return all(
        any(_is_same(value[name], each) for each in values) if name in value else OMITTED in values
        for name, values in accepted.items()
    )


def _is_same(value: Any, right: Any) -> bool:
    if isinstance(value, str) and isinstance(right, str):
        return value.translate(_IGNORED).lower() == right.translate(_IGNORED).lower()
    return bool(value == right)
