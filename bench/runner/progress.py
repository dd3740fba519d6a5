"""Where a run stands, and what is left of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from bench.analysis.scores import Weights, overall_shares
from bench.core.enums import Outcome
from bench.runner.state import ReplySummary, RunState, TaskState

_FEWEST_REPLIES = 10
_PRIOR_ITEMS = 3
"""How many replies the suite's rough length of a task counts for."""


@dataclass(frozen=True)
class Status:
    done: int
    total: int
    failed: int
    score: float | None
    """Of the tasks begun, weighted as in the overall score."""
    seconds_left: float | None
    tokens_left: int | None


def status(ledger: RunState, weights: Weights, concurrency: int) -> Status:
    """`concurrency` is 0 where nothing is asked, which leaves out the forecast."""
    sheets, shares = list(ledger.sheets.values()), overall_shares(weights)
    failed, points, weight = 0, 0.0, 0.0
    for sheet in sheets:
        outcomes = [verdict.outcome for verdict in sheet.verdicts.values()]
        failed += outcomes.count(Outcome.FAILED)
        if graded := len(outcomes) - outcomes.count(Outcome.FAILED):
            points += shares[sheet.name] * 100 * outcomes.count(Outcome.CORRECT) / graded
            weight += shares[sheet.name]
    # The first replies to arrive are the short ones, so a forecast waits for two rounds of them.
    known = concurrency and sum(len(sheet.entries) for sheet in sheets) >= max(
        _FEWEST_REPLIES, 2 * concurrency
    )
    return Status(
        done=sum(len(sheet.verdicts) for sheet in sheets),
        total=sum(len(sheet.items) for sheet in sheets),
        failed=failed,
        score=points / weight if weight else None,
        seconds_left=_left(sheets, lambda entry: entry.seconds) / concurrency if known else None,
        tokens_left=(round(_left(sheets, lambda entry: entry.completion_tokens)) or None) if known else None,
    )


def _left(sheets: Sequence[TaskState], cost: Callable[[ReplySummary], float]) -> float:
    """What the open items will cost. A task with few replies borrows from the others, by its rough length."""
    spent = {sheet: sum(map(cost, sheet.entries.values())) for sheet in sheets}
    per_token = sum(spent.values()) / sum(
        len(sheet.entries) * sheet.loaded.spec.reply_tokens for sheet in sheets
    )
    left = 0.0
    for sheet in sheets:
        prior = _PRIOR_ITEMS * per_token * sheet.loaded.spec.reply_tokens
        open_items = len(sheet.items) - len(sheet.entries.keys() | sheet.verdicts.keys())
        left += open_items * (spent[sheet] + prior) / (len(sheet.entries) + _PRIOR_ITEMS)
    return left
