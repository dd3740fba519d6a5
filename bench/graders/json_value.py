"""Find the JSON value that a reply gives, and compare two values."""

import json
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NoReturn

from bench.graders.markers import BOX_MARKS

MAX_NESTING = 64

_STRING = r'"(?:[^"\\\n]|\\.)*+"'
_SCALAR = rf"{_STRING}|-?\d++(?:\.\d++)?(?:[eE][-+]?\d++)?|true|false|null"
_MARKUP = rf"(?:[ \t*`$]|{'|'.join(map(re.escape, BOX_MARKS))}){{0,20}}+"
_LEAD_IN = rf"(?:^|:|```json|\b(?:is|ist|lautet)\b){_MARKUP}"
_LINE_END = rf"{_MARKUP}\.?{_MARKUP}\r?$"
# Prose is full of numbers and quotes, so one of those counts only where it is announced and ends its line.
_START = re.compile(
    rf"{_LEAD_IN}(?P<scalar>{_SCALAR})(?={_LINE_END})"
    r"""|\{(?=\s*+(?:["'}]|\w++:))"""
    rf"""|\[(?=\s*+(?:[\[\]{{"']|{_SCALAR}))""",
    re.MULTILINE,
)
_TOKEN = re.compile(rf'{_STRING}|"[^\n]*+|[\[\]{{}})]|```')
_AFTER_LEAD_IN = re.compile(rf"{_LEAD_IN}\Z", re.MULTILINE)
_AT_LINE_END = re.compile(_LINE_END, re.MULTILINE)
_OR = re.compile(r"\W{0,20}(?:or|oder)\W{1,20}")


@dataclass(frozen=True, slots=True)
class JsonValue:
    value: Any
    passage: str
    """The value as the reply writes it."""


def read_json(answer: str, like: Any = None) -> JsonValue | None:
    """The value that `answer` ends on, which may stand in a code fence or a sentence.

    A value that is announced or has its own lines comes before one in mid-sentence, and then one of the same
    type as `like` before another. None if there is no value, if that one is not valid JSON, or if it is one
    of two that are joined by "or". Nothing is repaired, and no part of a broken value counts.
    """
    spans = list(_spans(answer))
    if not spans:
        return None
    wanted = _type(json.dumps(like)[0]) if like is not None else None

    def rank(at: int) -> tuple[bool, bool, int]:
        start, end = spans[at]
        stands_out = _AFTER_LEAD_IN.search(answer, max(start - 50, 0), start) and _AT_LINE_END.match(
            answer, end
        )
        return bool(stands_out), _type(answer[start]) == wanted, at

    at = max(range(len(spans)), key=rank)
    start, end = spans[at]
    if at and _OR.fullmatch(answer, spans[at - 1][1], start):
        return None
    try:
        value = json.loads(answer[start:end], parse_constant=_refuse)
    except (ValueError, RecursionError):
        return None
    return JsonValue(value, answer[start:end]) if _nesting_fits(value, MAX_NESTING) else None


def same_json(one: Any, other: Any) -> bool:
    """The order of keys does not matter, and 1 equals 1.0. But `true` is not 1, and "1" is not 1."""
    if isinstance(one, dict) and isinstance(other, dict):
        one, other = ({_composed(key): inner for key, inner in each.items()} for each in (one, other))
        return one.keys() == other.keys() and all(same_json(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(same_json, one, other))
    if isinstance(one, str) and isinstance(other, str):
        return _composed(one) == _composed(other)
    return isinstance(one, bool) == isinstance(other, bool) and bool(one == other)


def _spans(answer: str) -> Iterator[tuple[int, int]]:
    """Where each outermost value starts and ends, whether or not it is valid."""
    end = 0
    while found := _START.search(answer, end):
        start, end = found.span("scalar") if found["scalar"] else (found.start(), _end(answer, found.start()))
        yield start, end


def _end(answer: str, start: int) -> int:
    """Where the bracket at `start` is closed.

    An unclosed one ends with its code fence, with the ")" of an interval such as [0, 1), or with the reply.
    """
    depth = 0
    for token in _TOKEN.finditer(answer, start):
        depth += (token[0] in "[{") - (token[0] in "]}")
        if not depth or token[0] in ("```", ")"):
            return token.end()
    return len(answer)


def _type(first_character: str) -> str:
    return first_character if first_character in '[{"' else "other"


def _nesting_fits(value: Any, levels: int) -> bool:
    if not isinstance(value, list | dict):
        return True
    inner = value.values() if isinstance(value, dict) else value
    return levels > 0 and all(_nesting_fits(each, levels - 1) for each in inner)


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"JSON has no {constant}")
