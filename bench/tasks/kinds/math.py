"""What all math tasks share: the prompt asks for a box, and the last box is compared with the gold."""

import re
from importlib.metadata import version

from bench.core.chat import Message
from bench.core.enums import Outcome
from bench.core.errors import BenchError
from bench.graders.math.equality import same_math
from bench.graders.math.latex import last_box, tidy
from bench.tasks.base import Item, Task, Verdict

_REQUESTS = {
    "en": r"Please reason step by step, and put your final answer within \boxed{}.",
    "de": r"Denke Schritt für Schritt nach und schreibe dein Endergebnis in \boxed{}.",
}
_GERMAN_THOUSANDS = re.compile(r"(?<![\d.,])[1-9]\d{0,2}(?:\.\d{3})++(?!\d)")
SHOWN_CHARACTERS = 200


class BoxedMath(Task[str]):
    """A subclass writes `load`. An item's key is its gold, after `clean_gold`."""

    language = "en"

    def templates(self) -> dict[str, str]:
        return {"user": self.messages("{problem}")[0]["content"]}

    def messages(self, problem: str) -> list[Message]:
        return [{"role": "user", "content": f"{problem.strip()}\n\n{_REQUESTS[self.language]}"}]

    def grade(self, item: Item[str], answer: str) -> Verdict:
        box = last_box(answer)
        if box is None:
            return Verdict(Outcome.NO_ANSWER, reason="no box, or the last one is not closed")
        box = tidy(box)
        if not box:
            return Verdict(Outcome.NO_ANSWER, reason="the last box is empty")
        shown, is_read = box[:SHOWN_CHARACTERS], False
        for reading in self._readings(box):
            if same := same_math(item.key, reading):
                return Verdict(Outcome.CORRECT, shown, "the last box equals the right answer")
            is_read |= same is not None
        if not is_read:
            return Verdict(Outcome.NO_ANSWER, shown, "the last box cannot be read as one answer")
        return Verdict(Outcome.WRONG, shown, "the last box differs from the right answer")

    def _readings(self, box: str) -> list[str]:
        """German writes 0,5 for a half and 1.000 for a thousand."""
        ungrouped = _GERMAN_THOUSANDS.sub(lambda number: number[0].replace(".", ""), box)
        in_english = re.sub(r"(?<=\d),(?=\d)", ".", ungrouped)
        return [box, in_english] if self.language == "de" and in_english != box else [box]

    def right_answer(self, item: Item[str]) -> str:
        return item.key

    def check(self) -> dict[str, str]:
        return {name: version(name) for name in ("math-verify", "latex2sympy2_extended", "sympy")}

    def open(self) -> None:
        if not same_math(r"\frac{1}{2}", "0.5"):
            raise BenchError(
                "math-verify finds that 1/2 is not 0.5.", "Install this package's dependencies again."
            )
