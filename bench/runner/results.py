"""From the ledger to the score files, without losing what they already hold."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from bench.analysis.scores import Weights, score_run, score_task
from bench.core.enums import Profile
from bench.runner.advice import template_warning, unanswered_warning
from bench.runner.state import ReplySummary, RunState, TaskState
from bench.store.records import EarlyStop, ItemVerdict, RunInfo, Scores, TaskScore, now
from bench.store.run import Run

log = logging.getLogger("bench")

STOPPED_EARLY = "stopped early; the same command without --against completes the run."


@dataclass(frozen=True)
class TaskResult:
    score: TaskScore
    verdicts: list[ItemVerdict]


def task_result(
    ledger: RunState,
    info: RunInfo,
    sheet: TaskState,
    profile: Profile,
    *,
    limit: int | None = None,
    only: tuple[set[str], str] | None = None,
) -> TaskResult:
    """The task's score in `profile`. `only` has the ids to keep to, and the caveat if any are left out."""
    loaded = sheet.loaded
    planned = sheet.items[: loaded.size(profile, limit)]
    items = [item for item in planned if only is None or item.id in only[0]]
    verdicts = ledger.item_verdicts(sheet, items)
    entries = [sheet.entries[item.id] for item in items if item.id in sheet.entries]
    limited = len(planned) < loaded.size(profile)
    caveats = [
        not loaded.pinned and "unpinned data, which differs from the suite's.",
        limited and f"only a part of the items (--limit {limit}).",
        only is not None and len(items) < len(planned) and only[1],
        _origin_caveat(info, entries),
    ]
    warnings = [
        unanswered_warning(verdicts),
        any(entry.only_reasoning for entry in entries) and template_warning(info),
    ]
    score = score_task(
        verdicts,
        pending=len(items) - len(verdicts),
        total=loaded.total,
        limit=limit if limited else None,
        data=loaded.data,
        prompt_tokens=sum(entry.prompt_tokens for entry in entries),
        completion_tokens=sum(entry.completion_tokens for entry in entries),
        seconds=round(sum(entry.seconds for entry in entries), 3),
        caveats=[line for line in caveats if line],
        warnings=[line for line in warnings if line],
    )
    return TaskResult(score, verdicts)


def save(
    folder: Run,
    info: RunInfo,
    weights: Weights,
    results: Mapping[Profile, Mapping[str, TaskResult]],
    *,
    early_stop: EarlyStop | None = None,
    afresh: bool = False,
) -> dict[Profile, Scores]:
    """Merge `results` into the score files. Returns the scores with `results` and the other stored tasks.

    Unless `afresh`, a file keeps a task's score against a result that rests on fewer items.
    """
    shown, quick = {}, dict[str, TaskResult]()
    for profile in Profile:
        old = folder.read_scores(profile)
        new = dict(results.get(profile, {}))
        kept = _results(old) if old and old.fingerprint == info.fingerprint else {}
        if profile is Profile.FULL and (new or kept):
            # Where quick has all of a task's items, it is that task's full result too.
            new = {task: found for task, found in quick.items() if found.score.n == found.score.total} | new
        better = {task: found for task, found in new.items() if afresh or _replaces(found, kept.get(task))}
        stop = early_stop or (old.early_stop if old else None)
        if new:
            shown[profile] = stored = _scores(info, weights, profile, kept | new, stop)
            if len(better) < len(new):
                stored = _scores(info, weights, profile, kept | better, stop)
            if old and stored.model_copy(update={"date": old.date}) == old:
                stored.date = old.date
            else:
                folder.write_scores(stored)
        quick = kept | better
    return shown


def reopen_truncated(folder: Run, info: RunInfo) -> None:
    """Empty the stored scores that rest on outgrown replies, until those have been asked for again."""
    outgrown = {}
    for task in folder.tasks_with_replies():
        last = {reply.id: reply.is_outgrown(info.redo_under) for _, reply in folder.replies(task).scan()}
        if ids := {item_id for item_id, is_outgrown in last.items() if is_outgrown}:
            outgrown[task] = ids
    if not outgrown:
        log.warning("No reply was truncated under lower limits than these. To ask again, raise --max-tokens.")
        return
    log.info("Scores that wait for truncated replies to be asked for again: %s.", ", ".join(outgrown))
    for scores in filter(None, map(folder.read_scores, Profile)):
        results = _results(scores)
        for task in results.keys() & outgrown.keys():
            old = results[task]
            kept = [verdict for verdict in old.verdicts if verdict.id not in outgrown[task]]
            if len(kept) < len(old.verdicts):
                facts = old.score.model_dump(include={"total", "limit", "data", "caveats"})
                results[task] = TaskResult(score_task(kept, pending=old.score.n - len(kept), **facts), kept)
        folder.write_scores(_scores(info, scores.weights, scores.profile, results, scores.early_stop))


def _origin_caveat(info: RunInfo, entries: Sequence[ReplySummary]) -> str | None:
    origins = {entry.origin for entry in entries}
    if "lm-eval" in origins:
        return "replies to lm-eval's prompts, not to ours."
    return "imported replies, in a run that asked a server." if info.settings and "file" in origins else None


def _results(scores: Scores) -> dict[str, TaskResult]:
    return {task: TaskResult(score, scores.verdicts[task]) for task, score in scores.tasks.items()}


def _replaces(new: TaskResult, old: TaskResult | None) -> bool:
    if old is None or old.score.score is None or old.score.data != new.score.data:
        return True
    return new.score.n > old.score.n or (new.score.n == old.score.n and new.score.score is not None)


def _scores(
    info: RunInfo,
    weights: Weights,
    profile: Profile,
    results: Mapping[str, TaskResult],
    stop: EarlyStop | None,
) -> Scores:
    stopped = any(STOPPED_EARLY in result.score.caveats for result in results.values())
    return score_run(
        info,
        weights,
        profile,
        {task: result.score for task, result in results.items()},
        {task: result.verdicts for task, result in results.items()},
        date=now(),
        early_stop=stop if stopped else None,
    )
