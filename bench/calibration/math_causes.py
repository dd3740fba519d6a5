"""Why our verdict on a math reply differs from the recorded one.

A cause is confirmed by taking it away from the two answers and asking plain math-verify, not our grader.
"""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction

from bench.calibration.records import Cause
from bench.calibration.references import Reference
from bench.core.enums import Outcome
from bench.graders.math.boxes import find_boxes, last_box
from bench.graders.math.latex import tidy
from bench.graders.math.symbolic import is_inert
from bench.graders.thinking import split_reply
from bench.tasks.base import Item, Verdict

_OR = re.compile(r"\\text\{\s*or\s*\}")
_EQUALS = re.compile(r"=(?![^{}]{0,40}\})")  # Not the one under a sum.
_TEXT = r"\\text\w*\{[^{}]*\}"
_HAS_STEPS = re.compile(
    r"\\text\w*\{[^{}]*[a-z] [^{}]*\}|\\text\w*\{ ?[a-zA-Z]{4}|\\Rightarrow|\\implies|aligned"
)
_NEXT_STEP = re.compile(r"\\\\(?:\[\w+\])?|\\Rightarrow|\\implies|\.\s*\\? ?(?=\\text\{ ?[A-Z])")
_LAYOUT = re.compile(r"\\(?:begin|end)\{aligned\}|&|\\q?quad|\\[bB]igg?[lr]?|(?<!\\)\\ ")
_HEDGES = re.compile(r"\b(?:or|if|not|alternatively)\b", re.IGNORECASE)
_PATIENCE_SECONDS = 120
_TOLERANCE = 1e-4
_LONGEST_HEDGE = 200


def explain_math(item: Item[str], row: Reference, verdict: Verdict) -> Cause | None:
    parts = split_reply(row.reply or "")
    if verdict.outcome is Outcome.CORRECT:
        if row.math_verify_correct:
            return Cause.EQUIVALENT
        pairs = _without_each_cause(item, last_box(parts.answer) or "")
        return next((cause for cause, golds, boxes in pairs if all(map(_are_equal, golds, boxes))), None)
    if "\\boxed" not in parts.answer:
        return Cause.THINKING if "\\boxed" in parts.thinking else Cause.NO_BOX
    if _is_merely_close((verdict.extracted or "").replace(",", ""), item.key):
        return Cause.ROUNDED
    if _ends_in_a_hedge(parts.answer):
        return Cause.HEDGE
    return Cause.MATH_VERIFY if row.math_verify_correct is False else None


def _without_each_cause(item: Item[str], box: str) -> Iterator[tuple[Cause, list[str], list[str]]]:
    """Each cause that may apply, with the right answers and the boxes that must then be equal in pairs."""
    gold, box = item.key, tidy(box)
    if _HAS_STEPS.search(_OR.sub("", box)):
        for formula in _last_formulas(box):
            yield Cause.WORKING, [gold], [formula]
        return
    yield Cause.EQUIVALENT, [_values(gold)], [_values(box)]
    if r"\log" in gold and r"\ln" in box:
        yield Cause.LOGARITHM, [gold.replace(r"\log", r"\ln")], [box]
    if " OR " in gold:
        for form in gold.split(" OR "):
            yield Cause.TWO_FORMS, [tidy(form)], [box]
    if in_a_base := re.fullmatch(r"\{?(\d+)_\{?([2-9])\}*", gold):
        with suppress(ValueError):
            yield Cause.BASE, [str(int(in_a_base[1], int(in_a_base[2])))], [box.replace(r"\,", "")]
    if re.fullmatch(r"[a-z] ?<[^<]+", gold) and "positive" in item.messages[-1]["content"]:
        yield Cause.POSITIVE, [f"0 < {gold}"], [box.rpartition(r"\in")[2]]
    if "floor" in gold + box or "ceil" in gold + box or "(-" in gold + box:
        letter = "n" if re.search(r"\bn\b|\dn", gold) else "k"
        golds, boxes = ([_at(latex, letter, value) for value in range(2, 10)] for latex in (gold, box))
        yield Cause.WHOLE_NUMBERS, golds, boxes


def _last_formulas(box: str) -> list[str]:
    """The formulas between the words of the box's last step, each from its last equals sign on."""
    # A formula beside an "or" is only one of several, and is left out.
    steps = _NEXT_STEP.split(_OR.sub(" or ", _LAYOUT.sub(" ", box)))
    last = next((step for step in reversed(steps) if re.search(r"\d", step)), "")
    parts = (part for part in re.split(_TEXT, last) if " or " not in part)
    formulas = (tidy(_EQUALS.split(part)[-1].strip(" ,\n")) for part in parts)
    return [formula for formula in formulas if re.search(r"\d", formula)]


def _at(latex: str, letter: str, value: int) -> str:
    """The formula with a number in place of a letter."""
    latex = re.sub(r"\\[dt]?frac(\d)(\d)", r"\\frac{\1}{\2}", latex.rpartition("=")[2])
    latex = re.sub(rf"(?<=[\d}}]){letter}(?![a-z])", rf"\\cdot {letter}", latex)
    return re.sub(rf"(?<![\\a-z]){letter}(?![a-z])", str(value), latex)


def _values(latex: str) -> str:
    """Each alternative without the name in front of it, and with both signs of a plus-minus."""
    values = (tidy(_EQUALS.split(part)[-1]) for part in _OR.split(latex.replace(r"\quad", " ")))
    return ", ".join(dict.fromkeys(value.replace(r"\pm", sign) for value in values for sign in "+-"))


def _are_equal(gold: str, box: str) -> bool:
    from math_verify import parse, verify

    right, given = (
        parse(rf"\boxed{{{latex}}}", fallback_mode="no_fallback", parsing_timeout=_PATIENCE_SECONDS)
        for latex in (gold, box)
    )
    return bool(verify(right, list(filter(is_inert, given)), timeout_seconds=_PATIENCE_SECONDS))


def _ends_in_a_hedge(answer: str) -> bool:
    boxes = find_boxes(answer)[-2:]
    if len(boxes) < 2 or boxes[0].content == boxes[1].content:
        return False
    between = answer[boxes[0].end : boxes[1].start]
    return len(between) <= _LONGEST_HEDGE and bool(_HEDGES.search(between))


def _is_merely_close(answer: str, gold: str) -> bool:
    with suppress(ValueError, OverflowError):
        given, right = float(answer), float(gold)
        if math.isfinite(given) and given and Fraction(answer) != Fraction(gold):
            return any(math.isclose(given, right * scale, rel_tol=_TOLERANCE) for scale in (1, 100, 0.01))
    return False
