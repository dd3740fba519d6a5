"""Scoring a run from its stored replies alone, with no server."""

import asyncio
from collections.abc import Callable, Mapping, Sequence

from bench.analysis.scores import suite_weights
from bench.core.enums import Outcome, Profile
from bench.core.errors import InputError
from bench.datasets import Progress
from bench.runner.checks import note_tasks, stored_info
from bench.runner.progress import Status, status
from bench.runner.results import STOPPED_EARLY, TaskResult, save, task_result
from bench.runner.state import RunState, TaskState
from bench.store.records import RunInfo, Scores
from bench.store.run import Run
from bench.suite.loader import load_suite, shipped_suites
from bench.suite.model import Suite
from bench.tasks.prepared import LoadedTask, load_tasks, suite_fingerprint

PARTIAL_IMPORT = "a partial import, with replies to only some of the items."


def suite_of(folder: Run, name: str | None) -> Suite:
    """The suite that a stored run was made with. A user's own has to be named."""
    if name in (None, folder.suite) and folder.suite not in shipped_suites():
        raise InputError(
            f"The run {folder.name} belongs to the suite {folder.suite}, which is not shipped.",
            "Name its file with --suite FILE.",
        )
    return load_suite(name or folder.suite)


def score(
    folder: Run,
    suite: Suite,
    *,
    on_download: Progress | None = None,
    on_status: Callable[[Status], None] | None = None,
) -> RunInfo:
    """Grade every stored reply again, and rewrite the score files."""
    with folder.lock():
        info = stored_info(folder)
        if info is None:
            raise InputError(f"The run {folder.name} has no stored replies.", "Make some with `bench run`.")
        stored = filter(None, map(folder.read_scores, Profile))
        names = set(folder.tasks_with_replies()).union(*(scores.tasks for scores in stored))
        tasks = load_tasks(suite, [spec for spec in suite.tasks if spec.name in names], on_download)
        info.name, info.fingerprint = folder.name, suite_fingerprint(suite)
        note_tasks(info, tasks)
        grade_and_save(folder, info, suite, tasks, afresh=True, on_status=on_status)
        return info


def grade_and_save(
    folder: Run,
    info: RunInfo,
    suite: Suite,
    tasks: Sequence[LoadedTask],
    *,
    afresh: bool,
    wanted: Profile | None = None,
    on_status: Callable[[Status], None] | None = None,
) -> dict[Profile, Scores]:
    """Score `tasks` in each profile that they were run in, and in `wanted`. The caller holds the lock."""
    weights = suite_weights(suite)
    stored = {profile: folder.read_scores(profile) for profile in Profile}

    async def grade(ledger: RunState) -> None:
        ledger.grade_stored(afresh=afresh)
        settling = asyncio.create_task(ledger.settle())
        while not settling.done():
            await asyncio.wait([settling], timeout=0.5)
            if on_status:
                on_status(status(ledger, weights, concurrency=0))
        settling.result()

    with asyncio.Runner() as runner, RunState(folder, info, [(task, task.items) for task in tasks]) as ledger:
        runner.run(grade(ledger))
        results: dict[Profile, dict[str, TaskResult]] = {profile: {} for profile in Profile}
        for name, sheet in ledger.sheets.items():
            for profile in _profiles(sheet, stored, wanted):
                results[profile][name] = _result(ledger, info, sheet, profile, stored[profile])
    scores = save(folder, info, weights, results, afresh=True)
    folder.write_info(info)
    return scores


def _profiles(
    sheet: TaskState, stored: Mapping[Profile, Scores | None], wanted: Profile | None
) -> set[Profile]:
    profiles = {profile for profile, scores in stored.items() if scores and sheet.name in scores.tasks}
    quick = {item.id for item in sheet.items[: sheet.loaded.size(Profile.QUICK)]}
    if not sheet.entries.keys() <= quick:
        profiles.add(Profile.FULL)
    if sheet.entries.keys() >= quick or not (profiles or wanted):
        profiles.add(Profile.QUICK)
    return profiles | ({wanted} if wanted else set())


def _result(
    ledger: RunState, info: RunInfo, sheet: TaskState, profile: Profile, old: Scores | None
) -> TaskResult:
    """The result on the same items as before: the limit, an early stop and known failures stay."""
    if info.settings is None:
        return task_result(ledger, info, sheet, profile, only=(set(sheet.entries), PARTIAL_IMPORT))
    if old is None or sheet.name not in old.tasks:
        return task_result(ledger, info, sheet, profile)
    task, verdicts = old.tasks[sheet.name], old.verdicts[sheet.name]
    failures = {verdict.id: verdict.reason for verdict in verdicts if verdict.outcome is Outcome.FAILED}
    for item in sheet.items:
        if item.id in failures and item.id not in sheet.entries:
            ledger.fail(sheet, item, failures[item.id])
    only = ({verdict.id for verdict in verdicts}, STOPPED_EARLY) if STOPPED_EARLY in task.caveats else None
    return task_result(ledger, info, sheet, profile, limit=task.limit, only=only)
