"""A user's own items whose answer is a word or a short phrase."""

import re

from bench.core.enums import Outcome
from bench.datasets.rows import Row
from bench.graders.exact import MAX_ANSWER_CHARACTERS, read_exact
from bench.tasks.base import Item, Verdict
from bench.tasks.kinds.math import SHOWN_CHARACTERS
from bench.tasks.own.base import OwnTask

_TEMPLATES = {
    "en": '{question}\n\nEnd your reply with "The answer is X", where X is your answer and nothing else.',
    "de": '{question}\n\nSchließe mit "Die Antwort ist X", wobei X nur deine Antwort ist.',
}


class OwnExact(OwnTask[list[str]]):
    """An item's key lists the answers that count as right."""

    grader_version = "2"

    def templates(self) -> dict[str, str]:
        return {"user": _TEMPLATES[self.language]}

    def make_item(self, id: str, row: Row) -> Item[list[str]]:
        prompt = _TEMPLATES[self.language].format(question=row.required("question"))
        return Item(id, [{"role": "user", "content": prompt}], _accepted(row))

    def grade(self, item: Item[list[str]], answer: str) -> Verdict:
        reading = read_exact(answer, item.key)
        if reading is None:
            return Verdict(Outcome.NO_ANSWER, reason="no answer is stated")
        shown = reading.passage[:SHOWN_CHARACTERS]
        if reading.is_right:
            return Verdict(Outcome.CORRECT, shown, "the stated answer is right", reading.passage)
        return Verdict(Outcome.WRONG, shown, "the stated answer is not right", reading.passage)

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


TASK = OwnExact
