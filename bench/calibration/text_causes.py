"""Why our verdict on a reply differs from the recorded one.

Each cause needs evidence beside our verdict, so that a fault of the grader is not explained away.
"""

import re
from string import ascii_letters
from typing import Any

from bench.calibration.math_causes import explain_math
from bench.calibration.records import Cause
from bench.calibration.references import Reference
from bench.core.enums import Outcome
from bench.graders.instructions.checker import Instruction, follows
from bench.graders.instructions.text import Text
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


def explain(task: Task[Any], item: Item[Any], row: Reference, verdict: Verdict) -> Cause | None:
    if row.gold is not None and row.gold != task.right_answer(item):
        return Cause.GOLD
    if isinstance(task, InstructionTask):
        return _instructions(task, item.key, row, verdict)
    if isinstance(task, MultipleChoice) and row.reads_letters:
        return _choice(item.key["letter"], row, verdict)
    if isinstance(task, BoxedMath):
        return explain_math(item, row, verdict)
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
