"""Signs that a score says more about the set-up than about the model."""

import logging
import re
from collections.abc import Sequence
from typing import Any

from bench.core.enums import Outcome
from bench.runner.state import RunState, TaskState
from bench.server.backends import remedies
from bench.store.records import ItemVerdict, RunInfo, Scores
from bench.tasks.base import Item

log = logging.getLogger("bench")

WORRYING_SHARE = 0.1
_LOOK_EVERY = 20

HOW_TO_FILL = (
    "Failed items are asked or graded again by the same command. If a request fails every time, "
    "`bench import` takes a reply made elsewhere, or an empty one to count it as no answer."
)


def unanswered_warning(verdicts: Sequence[ItemVerdict]) -> str | None:
    graded = [verdict for verdict in verdicts if verdict.outcome is not Outcome.FAILED]
    doubtful = [verdict for verdict in graded if verdict.truncated or verdict.outcome is Outcome.NO_ANSWER]
    if len(doubtful) <= WORRYING_SHARE * len(graded):
        return None
    right = sum(verdict.outcome is Outcome.CORRECT for verdict in graded)
    lost = sum(verdict.outcome is not Outcome.CORRECT for verdict in doubtful)
    return (
        f"{len(doubtful):,} of {len(graded):,} replies were truncated or had no answer. "
        f"Were they all right, the score would be {100 * (right + lost) / len(graded):.1f}."
    )


def template_warning(info: RunInfo) -> str:
    remedy = remedies(info.server.software if info.server else None).thinking
    return f"some finished replies came wholly as reasoning, so they count as no answer. {remedy}"


class EarlyWarnings:
    """Watches a ledger, and warns once of each trouble while there is still a night to save."""

    def __init__(self, ledger: RunState, info: RunInfo) -> None:
        self._ledger, self._info = ledger, info
        self._told: set[tuple[str, str]] = set()

    def __call__(self, sheet: TaskState, item: Item[Any]) -> None:
        verdict, entry = sheet.verdicts[item.id], sheet.entries.get(item.id)
        if verdict.outcome is Outcome.FAILED:
            self._tell((sheet.name, "failed"), f"{sheet.name}:{item.id} failed: {verdict.reason}")
        if entry and entry.only_reasoning:
            self._tell(("", "template"), f"{sheet.name}: {template_warning(self._info)}")
        count, topic = len(sheet.verdicts), (sheet.name, "unanswered")
        # At 20, 40, 80 and so on, so that all looks together cost no more than two over the whole task.
        looks, rest = divmod(count, _LOOK_EVERY)
        due = not rest and looks.bit_count() == 1 and count < len(sheet.items)
        if due and (warning := unanswered_warning(self._ledger.item_verdicts(sheet, sheet.items))):
            self._tell(topic, f"{sheet.name}, so far: {warning}")

    def _tell(self, topic: tuple[str, str], text: str) -> None:
        if topic not in self._told:
            self._told.add(topic)
            log.warning("%s", text)


def advice(scores: Scores, info: RunInfo) -> list[str]:
    """What the user can do about failed items and truncated replies."""
    failures: dict[str, list[str]] = {}
    for task, verdicts in scores.verdicts.items():
        for verdict in verdicts:
            if verdict.outcome is Outcome.FAILED:
                # Reasons that differ only in their figures are one kind.
                kind = re.sub(r"[\d,]+", "", verdict.reason)
                failures.setdefault(kind, []).append(f"{task}:{verdict.id}: {verdict.reason}")
    commonest = sorted(failures.values(), key=len, reverse=True)[:3]
    lines = [f"{len(examples):,} failed, such as {examples[0]}" for examples in commonest]
    if failures:
        lines.append(HOW_TO_FILL)
    if info.settings and any(task.truncated > WORRYING_SHARE * task.n for task in scores.tasks.values()):
        lines.append(
            "To ask only the truncated items again, raise --max-tokens (and the server's context with it), "
            "and add --redo-truncated."
        )
    return lines
