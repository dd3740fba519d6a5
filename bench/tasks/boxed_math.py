"""What all math tasks share: the prompt asks for a box, and the last box is compared with the gold."""

from importlib.metadata import version

from bench.chat import Message
from bench.options import Outcome
from bench.tasks.base import Item, Task, Verdict
from bench.tasks.latex import last_box, tidy
from bench.tasks.math_comparison import same_math

_REQUESTS = {
    "en": r"Please reason step by step, and put your final answer within \boxed{}.",
    "de": r"Denke Schritt für Schritt nach und schreibe dein Endergebnis in \boxed{}.",
}
_SHOWN_CHARACTERS = 200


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
        if same_math(item.key, box):
            return Verdict(Outcome.CORRECT, box[:_SHOWN_CHARACTERS], "the last box equals the right answer")
        return Verdict(Outcome.WRONG, box[:_SHOWN_CHARACTERS], "the last box differs from the right answer")

    def right_answer(self, item: Item[str]) -> str:
        return item.key

    def check(self) -> dict[str, str]:
        return {name: version(name) for name in ("math-verify", "latex2sympy2_extended", "sympy")}

    def open(self) -> None:
        same_math(r"\frac{1}{2}", "0.5")
