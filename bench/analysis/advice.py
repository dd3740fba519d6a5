"""Signs that a score says more about the set-up than about the model, and what to do about them."""

import re
from collections.abc import Sequence

from bench.core.enums import Outcome, ThinkingStyle
from bench.core.errors import some
from bench.server.backends import remedies
from bench.store.records import RunInfo
from bench.store.scores import ItemVerdict, Scores

WORRYING_SHARE = 0.1

STYLES = {
    ThinkingStyle.TAGS: "in tags",
    ThinkingStyle.TEMPLATE: "with only a closing tag, since the template opens it",
    ThinkingStyle.FIELD: "in a field of its own",
}
"""How thinking arrives, in words."""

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
    remedy = _mend(info, "no_answer")
    return f"some finished replies came wholly as reasoning, so they count as no answer. {remedy}"


def markers_warning(info: RunInfo, markers: Sequence[str]) -> str:
    return (
        f"some answers hold markers that look like thinking or special tokens ({some(markers, 3)}). "
        f"bench does not know them, so they were graded as part of the answer. {_mend(info, 'all')}"
    )


def _mend(info: RunInfo, redo: str) -> str:
    remedy = remedies(info.server.software if info.server else None).thinking
    return f"{remedy} Then add --redo {redo} to ask for those replies again." if info.settings else remedy


def advice(scores: Scores, info: RunInfo) -> list[str]:
    """What the user can do about failed items, and about replies that were truncated or had no answer."""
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
    tasks = scores.tasks.values() if info.settings else ()
    if any(task.truncated - task.loops > WORRYING_SHARE * task.graded for task in tasks):
        lines.append(
            "To ask only the truncated items again, raise --max-tokens (and the server's context with it), "
            "and add --redo-truncated."
        )
    if any(task.loops > WORRYING_SHARE * task.graded for task in tasks):
        lines.append(
            "Many replies looped. The sampling that the model's vendor recommends often prevents that."
        )
    if any(task.no_answer - task.truncated > WORRYING_SHARE * task.graded for task in tasks):
        lines.append(
            "If the server's set-up kept replies from giving an answer, mend it and add --redo no_answer."
        )
    return lines
