"""A user's own items whose answer is a word or a short phrase."""

import re
import unicodedata
from collections.abc import Iterator

from bench.core.enums import Outcome
from bench.datasets.rows import Row
from bench.graders.choice.options import NEGATION
from bench.graders.math.latex import last_box
from bench.tasks.base import Item, Verdict
from bench.tasks.kinds.math import SHOWN_CHARACTERS
from bench.tasks.own.base import OwnTask

MAX_ANSWER_CHARACTERS = 1000

_TEMPLATES = {
    "en": '{question}\n\nEnd your reply with "The answer is X", where X is your answer and nothing else.',
    "de": '{question}\n\nSchließe mit "Die Antwort ist X", wobei X nur deine Antwort ist.',
}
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
_MOST_WRAPPINGS = 8
_MOST_WORDS_UNANNOUNCED = 5


class OwnExact(OwnTask[list[str]]):
    """An item's key lists the answers that count as right."""

    def templates(self) -> dict[str, str]:
        return {"user": _TEMPLATES[self.language]}

    def make_item(self, id: str, row: Row) -> Item[list[str]]:
        prompt = _TEMPLATES[self.language].format(question=row.required("question"))
        return Item(id, [{"role": "user", "content": prompt}], _accepted(row))

    def grade(self, item: Item[list[str]], answer: str) -> Verdict:
        accepted = set(map(_folded, item.key))
        stated = _stated(answer, x_is_right="x" in accepted)
        line = (stated or answer)[: 2 * MAX_ANSWER_CHARACTERS]
        first_sentence = list(_unwrapped(_CLAUSE_END.split(line)[0]))
        whole = _unwrapped(answer[: 2 * MAX_ANSWER_CHARACTERS])
        for reading in (*whole, *_unwrapped(line), *(first_sentence if stated else ())):
            if _folded(reading) in accepted:
                return Verdict(Outcome.CORRECT, reading[:SHOWN_CHARACTERS], "the stated answer is right")
        if not stated and len(line.split()) > _MOST_WORDS_UNANNOUNCED:
            return Verdict(Outcome.NO_ANSWER, reason="no answer is stated")
        return Verdict(Outcome.WRONG, first_sentence[-1][:SHOWN_CHARACTERS], "the stated answer is not right")

    def right_answer(self, item: Item[list[str]]) -> str:
        return item.key[0]


def _accepted(row: Row) -> list[str]:
    listed = row.cells.get("answer")
    values = list(listed) if isinstance(listed, list) else [listed]
    values += [value for name, value in row.cells.items() if re.fullmatch(r"answer[0-9]+", name)]
    answers = [text for value in values if (text := row.checked(value, "answer"))]
    if not answers:
        row.refuse("`answer` is missing or empty", "Fill it in, or remove the row.")
    if any("\n" in text or len(text) > MAX_ANSWER_CHARACTERS for text in answers):
        row.refuse(
            f"an answer has several lines, or more than {MAX_ANSWER_CHARACTERS:,} characters",
            "An exact answer is a word or a short phrase.",
        )
    return answers


def _stated(answer: str, *, x_is_right: bool) -> str | None:
    """What follows the last "The answer is", or the last box, or the end of "The capital is Rome."."""
    starts = [cue.end() for cue in _STATES.finditer(answer)]
    # The prompt's "The answer is X", repeated, does not replace an answer.
    start = max((at for at in starts if x_is_right or not _PLACEHOLDER.match(answer, at)), default=None)
    if box := last_box(answer[start:]):
        return box
    if start is not None:
        return answer[start:].partition("\n")[0]
    sentence = _ONE_SENTENCE.fullmatch(answer)
    return sentence[1] if sentence and not NEGATION.search(answer) else None


def _unwrapped(text: str) -> Iterator[str]:
    """The text, and what is left as each layer of markup goes. Any layer may be part of the answer."""
    for _ in range(_MOST_WRAPPINGS):
        yield (text := text.strip())
        if not (wrapped := _WRAPPED.fullmatch(text)):
            return
        text = wrapped[wrapped.lastindex or 0]


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).replace("’", "'").casefold().split())


TASK = OwnExact
