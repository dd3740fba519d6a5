"""The paired comparison of two runs. Differences are A minus B, in points."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Literal

import numpy as np
from pydantic import BaseModel

from bench.analysis.scores import clusters, overall_shares
from bench.analysis.stats.means import Z95, Part
from bench.analysis.stats.paired import ALPHA, gap
from bench.core.enums import Outcome, Profile
from bench.core.errors import InputError
from bench.core.files import digest
from bench.store.identity import Change, changes
from bench.store.records import EarlyStop, ItemVerdict, RunInfo, Scores
from bench.store.run import Run

Pairs = list[tuple[ItemVerdict, ItemVerdict]]


class Difference(BaseModel):
    difference: float
    stderr: float | None
    low: float | None
    high: float | None
    p: float
    detectable: float | None = None
    """The smallest true gap that would have been found four times in five."""
    n: int
    only_a: int
    only_b: int
    """Items that only this run got right."""
    unanswered: float | None = None
    """The part of the difference from items on which the losing reply was truncated or had no answer."""


class Flip(BaseModel):
    """An item that only one run got right."""

    task: str
    id: str
    a: Outcome
    b: Outcome
    truncated_a: bool
    truncated_b: bool
    extracted_a: str | None
    extracted_b: str | None


class Comparison(BaseModel):
    format: Literal[1] = 1
    a: str
    b: str
    suite: str
    profile: Profile
    summary: str
    overall: Difference | None
    categories: dict[str, Difference | None]
    tasks: dict[str, Difference]
    members: dict[str, list[str]]
    """The tasks of each category."""
    settings: list[Change]
    """The settings that differ."""
    notes: list[str]


def compare_stored(a: Run, b: Run, profile: Profile | None = None) -> tuple[Comparison, list[Flip]]:
    scores = _common_profile(a, b, profile)
    info_a, info_b = a.read_info(), b.read_info()
    return compare(*scores, infos=(info_a, info_b) if info_a and info_b else None), list(flips(*scores))


def compare(
    a: Scores, b: Scores, *, infos: tuple[RunInfo, RunInfo] | None = None, alpha: float = ALPHA
) -> Comparison:
    """Compare on the items that both runs answered, in the tasks that both have a score for."""
    pairs = _pair(a, b)

    def measure(shares: Mapping[str, float]) -> Difference | None:
        return _difference(pairs, shares) if shares.keys() <= pairs.keys() else None

    tasks = {task: _difference(pairs, {task: 1}) for task in pairs}
    overall = measure(overall_shares(a.weights))
    if stop := early_stop(a, b):
        at_stop = _difference(pairs, dict.fromkeys(pairs, 1)).model_copy(
            update=stop.model_dump(include={"difference", "low", "high", "p"})
            | dict.fromkeys(("stderr", "detectable", "unanswered"))
        )
        overall = None if stop.only else at_stop
        summary = describe_stop(a.name, stop)
    elif overall:
        summary = _sentence(a.name, b.name, overall, alpha)
    else:
        # Without an overall score, the tasks at hand still answer the question for themselves.
        shares = {task: share for task, share in overall_shares(a.weights).items() if task in pairs}
        summary = (
            f"On {', '.join(pairs)} only: {_sentence(a.name, b.name, _difference(pairs, shares), alpha)}"
        )
    return Comparison(
        a=a.name,
        b=b.name,
        suite=a.suite,
        profile=a.profile,
        summary=summary,
        overall=overall,
        categories={category: measure(members) for category, members in a.weights.items()},
        tasks=tasks,
        members={category: list(members) for category, members in a.weights.items()},
        settings=changes(*infos) if infos else [],
        notes=[*_unanswered_notes(a.name, b.name, overall, tasks), *_coverage_notes(a, b, pairs)],
    )


def flips(a: Scores, b: Scores) -> Iterator[Flip]:
    for task, pairs in _pair(a, b).items():
        for ours, theirs in pairs:
            if _right(ours) != _right(theirs):
                yield Flip(
                    task=task,
                    id=ours.id,
                    a=ours.outcome,
                    b=theirs.outcome,
                    truncated_a=ours.truncated,
                    truncated_b=theirs.truncated,
                    extracted_a=ours.extracted,
                    extracted_b=theirs.extracted,
                )


def pairs_digest(outcomes: Iterable[tuple[str, str, bool, bool]]) -> str:
    """Of each item's task and id, and whether the one run and the other got it right."""
    return digest(sorted(outcomes))


def early_stop(a: Scores, b: Scores) -> EarlyStop | None:
    """The stop of one run against the other, as A minus B, if it rests on just the items that they share."""
    if stop := _stop_against(a, b):
        return stop.model_copy(update={"against": b.name})
    if stop := _stop_against(b, a):
        turned = {"against": b.name, "difference": -stop.difference, "low": -stop.high, "high": -stop.low}
        return stop.model_copy(update=turned)
    return None


def _stop_against(run: Scores, other: Scores) -> EarlyStop | None:
    if run.early_stop is None:
        return None
    outcomes = (
        (task, ours.id, bool(_right(ours)), bool(_right(theirs)))
        for task in _common_tasks(run, other)
        for ours, theirs in _common_items(run, other, task)
    )
    return run.early_stop if pairs_digest(outcomes) == run.early_stop.pairs else None


def describe_stop(name: str, stop: EarlyStop) -> str:
    better, worse = (name, stop.against) if stop.difference > 0 else (stop.against, name)
    low, high = (stop.low, stop.high) if stop.difference > 0 else (-stop.high, -stop.low)
    scope = f"On {', '.join(stop.only)} only: " if stop.only else ""
    return (
        f"{scope}{better} is better than {worse}, by {low:.1f} to {high:.1f} points: "
        f"established after {stop.items:,} of {stop.planned:,} items."
    )


def require_same_suite(a: Scores | RunInfo, b: Scores) -> None:
    if a.suite != b.suite:
        raise InputError(
            f"{a.name} is a run of suite {a.suite} and {b.name} of {b.suite}: versions are not comparable.",
            "Run both models on one suite.",
        )
    if a.fingerprint != b.fingerprint:
        raise InputError(
            f"The suite file of {a.suite} was changed between the runs {a.name} and {b.name}.",
            "Bring the older run up to date with `bench score`.",
        )


def other_items(task: str, a: str, b: str) -> InputError:
    return InputError(
        f"The runs {a} and {b} read different items or prompts for {task}, so they cannot be paired.",
        "Bring the older one up to date with `bench score`, or run both on the same data.",
    )


def _common_profile(a: Run, b: Run, profile: Profile | None) -> tuple[Scores, Scores]:
    """Both runs' scores in the profile that gives the most pairs."""
    best = a.require_scores(profile), b.require_scores(profile)
    both = [] if profile else [(a.read_scores(each), b.read_scores(each)) for each in Profile]

    def overlap(scores: tuple[Scores, Scores]) -> tuple[int, int]:
        tasks = _common_tasks(*scores)
        return len(tasks), sum(min(run.tasks[task].n for run in scores) for task in tasks)

    return max([(ours, theirs) for ours, theirs in both if ours and theirs], key=overlap, default=best)


def _common_tasks(a: Scores, b: Scores) -> list[str]:
    return [
        name
        for name, task in a.tasks.items()
        if task.score is not None and name in b.tasks and b.tasks[name].score is not None
    ]


def _common_items(a: Scores, b: Scores, task: str) -> Pairs:
    theirs = {verdict.id: verdict for verdict in b.verdicts[task]}
    return [(ours, theirs[ours.id]) for ours in a.verdicts[task] if ours.id in theirs]


def _pair(a: Scores, b: Scores) -> dict[str, Pairs]:
    require_same_suite(a, b)
    pairs = {}
    for task in _common_tasks(a, b):
        if a.tasks[task].data != b.tasks[task].data:
            raise other_items(task, a.name, b.name)
        if common := _common_items(a, b, task):
            pairs[task] = common
    if not pairs:
        raise InputError(
            f"The runs {a.name} and {b.name} have no scored items in common.", "Complete a task in both."
        )
    return pairs


def _right(verdict: ItemVerdict) -> int:
    return int(verdict.outcome is Outcome.CORRECT)


def _unanswered(verdict: ItemVerdict) -> bool:
    return not _right(verdict) and (verdict.truncated or verdict.outcome is Outcome.NO_ANSWER)


def _difference(pairs: Mapping[str, Pairs], shares: Mapping[str, float]) -> Difference:
    parts, unanswered = [], 0.0
    for task, share in shares.items():
        values = np.array([_right(a) - _right(b) for a, b in pairs[task]], dtype=float)
        parts.append(Part(values, clusters(task, (a for a, _ in pairs[task])), share))
        unanswered += share * float(np.mean(values * [any(map(_unanswered, pair)) for pair in pairs[task]]))
    found = gap(parts)
    difference = 100 * found.difference
    return Difference(
        difference=difference,
        stderr=None if found.stderr is None else 100 * found.stderr,
        low=None if found.margin is None else max(-100, difference - 100 * found.margin),
        high=None if found.margin is None else min(100, difference + 100 * found.margin),
        p=found.p,
        detectable=None if found.detectable is None else 100 * found.detectable,
        n=sum(len(part.values) for part in parts),
        only_a=sum(int((part.values > 0).sum()) for part in parts),
        only_b=sum(int((part.values < 0).sum()) for part in parts),
        unanswered=100 * unanswered / sum(shares.values()),
    )


def _sentence(a: str, b: str, found: Difference, alpha: float) -> str:
    if found.p < alpha:
        better, worse = (a, b) if found.difference > 0 else (b, a)
        margin = f" ± {Z95 * found.stderr:.1f}" if found.stderr else ""
        return (
            f"{better} is better than {worse} by {abs(found.difference):.1f}{margin} points (95% interval)."
        )
    if not found.only_a + found.only_b:
        return f"No difference shown: both runs got the same items right, out of {found.n:,}."
    if found.detectable is None or found.detectable >= 100:
        return "No difference shown: there are too few items to tell."
    return f"No difference shown; one above {found.detectable:.1f} points would probably have been."


def _unanswered_notes(
    a: str, b: str, overall: Difference | None, tasks: Mapping[str, Difference]
) -> Iterator[str]:
    for where, found in ({"Overall": overall} | dict(tasks)).items():
        if found and found.p < ALPHA and found.unanswered and found.unanswered / found.difference >= 1 / 3:
            behind, sign = (b, 1) if found.difference > 0 else (a, -1)
            yield (
                f"{where}: truncated replies and missing answers cost {behind} {abs(found.unanswered):.1f} "
                f"points against the other run, in a gap of {sign * found.difference:.1f}."
            )


def _coverage_notes(a: Scores, b: Scores, pairs: Mapping[str, Pairs]) -> Iterator[str]:
    if missing := [task for task in overall_shares(a.weights) if task not in pairs]:
        yield f"Not compared, for want of a score in both runs: {', '.join(missing)}."
    if partly := [task for task in pairs if len(pairs[task]) < max(a.tasks[task].n, b.tasks[task].n)]:
        yield f"Compared only on the items that both runs answered: {', '.join(partly)}."
    if a.stopped_early or b.stopped_early:
        yield "After an early stop, differences tend to overstate the gap. Complete the run to measure them."
    for run in (a, b):
        yield from (f"Caveat of {run.name}. {caveat}" for caveat in run.caveats)
