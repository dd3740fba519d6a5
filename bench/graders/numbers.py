"""The whole numbers that a reply gives as its final answer."""

import re
from typing import NamedTuple

from bench.graders.asides import is_reported_error
from bench.graders.math.boxes import Relation, final_boxes, find_boxes

_LONGEST_ANSWER = 2000
_CUE = re.compile(r"\banswers?\**(?: (?:is|are|would be|should be)\b\**:?|:|(?=\n))[*\s]*+", re.IGNORECASE)
# The prompt's own "The answer is X", or a remark on the answer that was given before.
_STATES_NOTHING = re.compile(r"X\b(?![*\s]*(?:[=:]|is \d))|(?:based|derived|supported|taken|consistent)\b")
_CONCLUSION = re.compile(r"\b(?:so|therefore|thus|hence|in total|in all)\b", re.IGNORECASE)
_SENTENCE_END = re.compile(r"(?<=[.!?])[*\"]*\s+")
_BULLET = re.compile(r"(?m)^[ \t]*(?:[-*•]|\d{1,2}[.)])[ \t]+(?=\S)")
_LIST_LINE = re.compile(rf"{_BULLET.pattern}|[*`\s]*\d[\d,*`. ]*$")
_ASIDE = re.compile(
    r"(?:[,;(]|\s[-–—]|\band)\s*not\b|\b(?:because|since|as|which|after|instead of|rather than|moved from)\b"
    r"|\(\s*(?!(?:or|and|maybe|possibly|perhaps)\b)[a-z]",
    re.IGNORECASE,
)
_DOUBT = re.compile(r"\b(?:or|either|neither|not|never|one of)\b|n['’]t\b|\d/\d", re.IGNORECASE)
_RETRACTS = re.compile(r"\b(?:unknown|unclear|wrong|incorrect|none)\b", re.IGNORECASE)
_GOES_ON = re.compile(r"(?:or|alternatively|maybe|perhaps)\b[^.]*\d", re.IGNORECASE)
_WORDS = {"once": 1, "twice": 2} | {
    word: value
    for value, word in enumerate(
        re.findall(r"\w+", "zero one two three four five six seven eight nine ten eleven twelve thirteen")
    )
}
_DIGITS = re.compile(r"(?<![\d,])\d{1,3},\d{3}(?!\d)|\d+(?:\.\d+)?")
_WORD = re.compile(rf"\b(?:{'|'.join(_WORDS)})\b", re.IGNORECASE)


class Reading(NamedTuple):
    passage: str
    """The words that were taken as the answer, as they stand in the reply."""
    numbers: list[str]
    """In digits, each once."""
    is_firm: bool
    """False if they are offered as alternatives, or denied."""


def read_numbers(answer: str) -> Reading | None:
    """None if the reply settles on no number. The right answer has no part in the reading."""
    starts = [cue.end() for cue in _CUE.finditer(answer) if not _STATES_NOTHING.match(answer, cue.end())]
    while len(starts) > 1 and _is_a_remark(answer, starts[-1]):
        starts.pop()
    start = max(starts, default=None)
    rest = answer[start:]
    if (boxes := find_boxes(rest)) and boxes[-1].content:
        final, relation = final_boxes(rest, boxes, several=True)
        found = _read(", ".join(box.content or "" for box in final)[:_LONGEST_ANSWER])
        return found and Reading(
            rest[final[0].start : final[-1].end],
            found.numbers,
            found.is_firm and (relation is not Relation.OFFERED or len(found.numbers) == 1),
        )
    if start is not None:
        return _read(_statement(answer[start : start + _LONGEST_ANSWER]))
    if len(answer) <= _LONGEST_ANSWER and (first := _statement(answer)):
        found = _read(first)
        if found and set(_numbers(answer[len(first) :], words=False)) <= set(found.numbers):
            return found
    last = _SENTENCE_END.split(answer[-_LONGEST_ANSWER:].rpartition("\n\n")[2])[-1]
    if _CONCLUSION.search(last) and not last.endswith("?"):
        return _read(_CONCLUSION.split(last)[-1] if _numbers(_CONCLUSION.split(last)[-1]) else last)
    return None


def _is_a_remark(answer: str, start: int) -> bool:
    """Whether the words after a cue leave the answer before it standing."""
    statement = _statement(answer[start : start + _LONGEST_ANSWER])
    says_nothing = not (_numbers(statement) or _DOUBT.search(statement) or _RETRACTS.search(statement))
    return says_nothing or is_reported_error(answer, start)


def _statement(text: str) -> str:
    """The first sentence, or the list that it opens."""
    lines = text.split("\n")
    opens_list = _LIST_LINE.match(lines[0]) or lines[0].rstrip("* ").endswith(":")
    count = 1
    while opens_list and count < len(lines) and (_LIST_LINE.match(lines[count]) or not lines[count].strip()):
        count += 1
    if count > 1:
        return "\n".join(lines[:count]).rstrip()
    end = _SENTENCE_END.search(text[: len(lines[0]) + 1])
    if end and _GOES_ON.match(text, end.end()):
        return text
    return text[: end.start()] if end else lines[0]


def _read(passage: str) -> Reading | None:
    stated = _BULLET.sub("", passage) if "\n" in passage else passage
    # An aside follows the answer, so words such as "after" count only once a number has been given.
    first = _DIGITS.search(stated) or _WORD.search(stated)
    if first is None:
        return None
    kept = [stated[: first.end()]]
    for line in stated[first.end() :].split("\n"):
        aside = _ASIDE.search(line)
        kept.append(f"{line[: aside.start()] if aside and not _DOUBT.search(line, aside.end()) else line}\n")
    stated = "".join(kept)
    return Reading(passage, _numbers(stated), not _DOUBT.search(stated))


def _numbers(text: str, *, words: bool = True) -> list[str]:
    """Words count only where there are no digits: "two tickets, 12345 and 23456" names two numbers."""
    found = [number.replace(",", "") for number in _DIGITS.findall(text.replace("{,}", ","))]
    if words and not found:
        found = [str(_WORDS[word.lower()]) for word in _WORD.findall(text) if word.isascii()]
    return list(dict.fromkeys(found))
