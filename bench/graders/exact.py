"""Whether a reply states one of a few accepted words or phrases."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from bench.graders.asides import guesses_again, is_reported_error
from bench.graders.math.boxes import last_box

MAX_ANSWER_CHARACTERS = 1000

_STATES = re.compile(
    r"\b(?:(?:the|my|final|correct|die|meine|richtige) (?:answer|antwort)\*{0,2} (?:is|ist|lautet)\b"
    r"(?:\*{0,2}:)?|(?:answer|antwort)\*{0,2}:|(?<=# )(?:final )?(?:answer|antwort)(?=\n))"
    r"(?:\*\*(?=\s))?\s*+(?!X\"?,? (?:where|wobei)|based on )(?=\S)",
    re.IGNORECASE,
)
_PLACEHOLDER = re.compile(r"X[\"“”.*]{0,4}(?:\n|$)")
_CLAUSE_END = re.compile(r"\. |,? (?:where X|wobei X|because|weil|denn)\b")
_WRAPPED = re.compile(
    r"(\*\*|__|[*`$\"'])(.+)\1|[„“‘(»«](.+)[“”’)«»]|\\(?:boxed|text|textbf|mathrm)\{(.+)\}|\\[(\[](.+)\\[)\]]"
    r"|(?:X ?[:=]|(?:therefore|thus|also|daher|somit):? |> (?=\D))(.+)|(.+?)(?:[.!✅]|\*\*|\")"
)
_ONE_SENTENCE = re.compile(r"[^\n]{1,200}? (?:is|are|ist|sind) ([^\n]{1,100}\.)")
_NEGATION = re.compile(r"\b(?:not|no|none|never|neither|least|cannot|nicht|keine?)\b|n't", re.IGNORECASE)
_LETTER = re.compile(r"[(\[]?([A-Za-z])[)\]]?")
# A letter that names an option, alone or before that option's text: "B", "option B", "(B) red" or "B: red".
_LABEL = re.compile(
    r"\**(?:(?i:option|choice) )?\**"
    r"(?:[(\[](?P<bracketed>[A-Za-z])[)\]]|(?P<bare>[A-Z])(?:\)|(?=\**(?::| [-–(]|$))))"
    r"\**(?P<text>$|[ :,].*)"
)
_TAKES_BACK = re.compile(r"(?<!\w)\(?[A-Z]\)|\b(?:or|and|oder|und) [A-Z]\b|^[ ,]*(?:or|oder|is|ist|isn't)\b")
_MOST_WRAPPINGS = 8
_MOST_WORDS_UNANNOUNCED = 5


class Reading(NamedTuple):
    passage: str
    """The words that were taken as the answer, as they stand in the reply."""
    is_right: bool


def read_exact(answer: str, accepted: Sequence[str]) -> Reading | None:
    """None if the reply states no answer."""
    wanted = set(map(_folded, accepted))
    letters = {letter[1].lower() for letter in map(_LETTER.fullmatch, accepted) if letter}
    stated = _stated(answer, x_is_right="x" in wanted | letters)
    line = (stated or answer)[: 2 * MAX_ANSWER_CHARACTERS]
    clause = _CLAUSE_END.split(line)[0]
    if stated and guesses_again(answer, answer.rfind(stated) + len(clause)):
        return None
    first_sentence = list(_unwrapped(clause))
    whole = _unwrapped(answer[: 2 * MAX_ANSWER_CHARACTERS])
    for reading in (*whole, *_unwrapped(line), *(first_sentence if stated else ())):
        if _folded(reading) in wanted or _letter(reading) in letters:
            return Reading(reading, True)
    if not stated and len(line.split()) > _MOST_WORDS_UNANNOUNCED:
        return None
    return Reading(first_sentence[-1], False)


def _stated(answer: str, *, x_is_right: bool) -> str | None:
    """What follows the last "The answer is", or the last box, or the end of "The capital is Rome."."""
    starts = [cue.end() for cue in _STATES.finditer(answer)]
    while len(starts) > 1 and is_reported_error(answer, starts[-1]):
        starts.pop()
    # A reply may repeat the prompt's "The answer is X" after its answer.
    start = max((at for at in starts if x_is_right or not _PLACEHOLDER.match(answer, at)), default=None)
    if box := last_box(answer[start:]):
        return box
    if start is not None:
        return answer[start:].partition("\n")[0]
    sentence = _ONE_SENTENCE.fullmatch(answer)
    return sentence[1] if sentence and not _NEGATION.search(answer) else None


def _unwrapped(text: str) -> Iterator[str]:
    """The text, and what is left as each layer of markup goes. Any layer may be part of the answer."""
    for _ in range(_MOST_WRAPPINGS):
        yield (text := text.strip())
        if not (wrapped := _WRAPPED.fullmatch(text)):
            return
        text = wrapped[wrapped.lastindex or 0]


def _letter(text: str) -> str | None:
    """The option that `text` names, unless it goes on to name another or to judge this one."""
    label = _LABEL.fullmatch(text)
    if not label or _TAKES_BACK.search(label["text"]):
        return None
    return (label["bracketed"] or label["bare"]).lower()


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).replace("’", "'").casefold().split())
