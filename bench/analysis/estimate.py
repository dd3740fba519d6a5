"""What an unfinished run would probably score.

Short replies finish first and are right more often, so the finished ones are no fair sample. Only the
verdicts before a task's first pending attempt count.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from bench.analysis.mean import weighted_score
from bench.core.enums import Outcome
from bench.store.scores import Estimate, ItemVerdict


class Prefix(NamedTuple):
    verdicts: Sequence[ItemVerdict]
    """A task's verdicts in the order of its sample, without a gap."""
    goes_on: bool
    """A pending attempt comes next."""


def estimate(prefixes: Mapping[str, Prefix], shares: Mapping[str, float]) -> Estimate | None:
    """The weighted score of the tasks in `shares`. None until each has two independent items."""
    known = {
        task: [verdict for verdict in prefixes[task].verdicts if verdict.outcome is not Outcome.FAILED]
        for task in shares
        if task in prefixes
    }
    if not all(len(known.get(task, ())) > 1 for task in shares):
        return None
    found = weighted_score(known, shares)
    if found.low is None or found.high is None:
        return None
    # Failed attempts are unknown, and so is the slow reply that ends each prefix. Neither is a typical one,
    # so the interval reaches from all of them being wrong to all being right.
    worst, best = (
        weighted_score({task: _filled(prefixes[task], outcome) for task in shares}, shares)
        for outcome in (Outcome.WRONG, Outcome.CORRECT)
    )
    return Estimate(
        score=found.score,
        stderr=found.stderr,
        low=min(found.low, worst.low or 0),
        high=max(found.high, best.high or 100),
        n=sum(len({verdict.id for verdict in verdicts}) for verdicts in known.values()),
    )


def _filled(prefix: Prefix, outcome: Outcome) -> list[ItemVerdict]:
    verdicts = [
        verdict.model_copy(update={"outcome": outcome}) if verdict.outcome is Outcome.FAILED else verdict
        for verdict in prefix.verdicts
    ]
    return verdicts + [ItemVerdict(id="", outcome=outcome)] * prefix.goes_on
