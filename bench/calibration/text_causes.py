"""Why our verdict on a reply differs from the recorded one.

Each cause needs evidence beside our verdict, so that a fault of the grader is not explained away.
"""

import math
import re
from contextlib import suppress
from fractions import Fraction
from string import ascii_letters
from typing import Any

from bench.calibration.records import Cause
from bench.calibration.references import Reference
from bench.core.enums import Outcome
from bench.graders.instructions.checker import Instruction, follows
from bench.graders.instructions.text import Text
from bench.graders.math.boxes import last_box
from bench.graders.math.latex import tidy
from bench.graders.thinking import split_reply
from bench.tasks.base import Item, Task, Verdict
from bench.tasks.kinds.choice import MultipleChoice
from bench.tasks.kinds.instructions import InstructionTask
from bench.tasks.kinds.math import BoxedMath

# Deliberately not our reader: a capital that follows a word for "answer" closely.
_STATEMENT = re.compile(
    r"(?i:answer|antwort|boxed)(?:\W|\b(?:is|ist|would|be|option|text)\b){0,20}\b([A-J])\b"
)
_MENTION = re.compile(r"(?:\(|\*\*|[Oo]ption )([A-J])\b")
_OR = re.compile(r"\\text\{\s*or\s*\}")
_EQUALS = re.compile(r"=(?![^{}]{0,40}\})")  # Not the one under a sum.
_PATIENCE_SECONDS = 120
_TOLERANCE = 1e-4


def explain(task: Task[Any], item: Item[Any], row: Reference, verdict: Verdict) -> Cause | None:
    if row.gold is not None and row.gold != task.right_answer(item):
        return Cause.GOLD
    if isinstance(task, InstructionTask):
        return _instructions(task, item.key, row, verdict)
    if isinstance(task, MultipleChoice) and row.reads_letters:
        return _choice(item.key["letter"], row, verdict)
    if isinstance(task, BoxedMath):
        return _math(item.key, row, verdict)
    return None


def _instructions(
    task: InstructionTask, instructions: list[Instruction], row: Reference, verdict: Verdict
) -> Cause | None:
    whole = Text(row.reply or "", task.english)
    ours = [follows(whole, instruction) for instruction in instructions]
    if all(ours) != (verdict.outcome is Outcome.CORRECT):
        return Cause.THINKING
    fixed = [each["arguments"].get("letter", "a") in ascii_letters for each in instructions]
    if row.reference_strict is None or all(fixed):
        return None
    same = all(a == b for a, b, counts in zip(ours, row.reference_strict, fixed, strict=False) if counts)
    return Cause.RANDOM_LETTER if same else None


def _choice(gold: str, row: Reference, verdict: Verdict) -> Cause | None:
    parts = split_reply(row.reply or "")
    thinking, answer = parts.thinking, parts.answer
    # Where no choice is stated, the last line's last letter speaks for or against our verdict.
    stated = _STATEMENT.findall(answer) or _MENTION.findall(answer.rstrip().rpartition("\n")[2])[-1:]
    theirs = row.reference_answer
    if stated and (stated[-1] == gold) != (verdict.outcome is Outcome.CORRECT):
        return None
    if not theirs:
        return Cause.UNREAD
    if theirs in stated:
        return Cause.EARLIER
    if theirs in _STATEMENT.findall(thinking):
        return Cause.THINKING
    return Cause.UNSTATED


def _math(gold: str, row: Reference, verdict: Verdict) -> Cause | None:
    parts = split_reply(row.reply or "")
    thinking, answer = parts.thinking, parts.answer
    if verdict.outcome is Outcome.CORRECT:
        accepted = row.math_verify_correct or _same_values(gold, last_box(answer) or "")
        return Cause.EQUIVALENT if accepted else None
    if "\\boxed" not in answer:
        return Cause.THINKING if "\\boxed" in thinking else Cause.NO_BOX
    if _is_merely_close((verdict.extracted or "").replace(",", ""), gold):
        return Cause.ROUNDED
    return Cause.MATH_VERIFY if row.math_verify_correct is False else None


def _same_values(gold: str, box: str) -> bool:
    """Plain math-verify on the bare values. Only for a box that our grader has found safe to evaluate."""
    from math_verify import parse, verify

    right, given = (
        parse(rf"\boxed{{{_values(latex)}}}", parsing_timeout=_PATIENCE_SECONDS) for latex in (gold, box)
    )
    return bool(verify(right, given, timeout_seconds=_PATIENCE_SECONDS))


def _values(latex: str) -> str:
    """Each alternative without the name in front of it, and with both signs of a plus-minus."""
    values = (tidy(_EQUALS.split(part)[-1]) for part in _OR.split(latex.replace(r"\quad", " ")))
    return ", ".join(dict.fromkeys(value.replace(r"\pm", sign) for value in values for sign in "+-"))


def _is_merely_close(answer: str, gold: str) -> bool:
    with suppress(ValueError, OverflowError):
        given, right = float(answer), float(gold)
        if math.isfinite(given) and given and Fraction(answer) != Fraction(gold):
            return any(math.isclose(given, right * scale, rel_tol=_TOLERANCE) for scale in (1, 100, 0.01))
    return False
