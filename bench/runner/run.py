"""A run from end to end: check, ask, store, grade, score."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from bench.analysis.scores import suite_weights
from bench.core.chat import Reply
from bench.core.enums import Outcome, Profile
from bench.core.errors import BenchError, InputError
from bench.core.files import digest
from bench.datasets import Progress
from bench.runner.advice import EarlyWarnings
from bench.runner.checks import note_tasks, open_run
from bench.runner.plan import Plan
from bench.runner.pool import Job, Pool
from bench.runner.progress import Status, status
from bench.runner.replica import Replica, greet
from bench.runner.results import STOPPED_EARLY, reopen_truncated, save, task_result
from bench.runner.state import RunState, TaskState
from bench.server.client import ChatClient
from bench.server.context import context_findings
from bench.server.errors import UnavailableError
from bench.store.records import RunInfo, Scores
from bench.store.replies import StoredReply, TokenLimits
from bench.tasks.base import Item
from bench.tasks.prepared import load_tasks

if TYPE_CHECKING:
    from bench.runner.early_stop import Duel

log = logging.getLogger("bench")

DEFAULT_CONCURRENCY = 4
"""For a server that does not tell its slots."""
_PILOT_ITEMS = 2
_TICK_S, _CHECKPOINT_S, _CHECKPOINT_SHARE = 0.5, 60, 0.002


@dataclass(frozen=True)
class Finished:
    scores: Scores
    info: RunInfo
    done: bool
    """Every item that this command set out to score has its verdict."""
    error: BenchError | None
    """What ended the run before its time."""


def run(
    plan: Plan, *, on_download: Progress | None = None, on_status: Callable[[Status], None] | None = None
) -> Finished:
    """Ask for every reply that is not stored yet. However it ends, what has arrived is stored."""
    with asyncio.Runner() as runner, plan.folder.lock():
        stack = AsyncExitStack()
        try:
            clients = runner.run(_connect(plan, stack))
            info = open_run(plan, clients)
            # Outside the event loop, which would not let Ctrl-C end a download.
            tasks = load_tasks(plan.suite, plan.tasks, on_download)
            note_tasks(info, tasks)
            items = [(loaded, loaded.sample(plan.profile, plan.limit)) for loaded in tasks]
            with RunState(plan.folder, info, items) as ledger:
                return runner.run(_Sitting(plan, info, ledger, clients).work(on_status))
        finally:
            runner.run(stack.aclose())


async def _connect(plan: Plan, stack: AsyncExitStack) -> list[ChatClient]:
    clients, absent = [], []
    for address in plan.addresses:
        client = await stack.enter_async_context(ChatClient(address, plan.model, silence_s=plan.silence_s))
        try:
            await greet(client, plan.patience_s)
            clients.append(client)
        except UnavailableError as error:
            absent.append(error)
    # In a new run it is probably a typo. A run under way should not wait for a replica that died.
    if absent and not (clients and plan.folder.tasks_with_replies()):
        raise InputError(absent[0].cause, absent[0].remedy)
    for missing in absent:
        log.warning("%s Going on without it.", missing.cause)
    return clients


class _Sitting:
    """One command's work on a run."""

    def __init__(self, plan: Plan, info: RunInfo, ledger: RunState, clients: Sequence[ChatClient]) -> None:
        self._plan, self._info, self._ledger = plan, info, ledger
        self._weights = suite_weights(plan.suite)
        self._replicas = [
            Replica(client, plan.concurrency or client.info.slots or DEFAULT_CONCURRENCY, plan.patience_s)
            for client in clients
        ]
        self._duel = self._open_duel()
        self._stopped = False

    async def work(self, on_status: Callable[[Status], None] | None) -> Finished:
        jobs = self._jobs()
        self._begin(jobs)
        error = None
        asking = asyncio.create_task(self._ask(jobs))
        try:
            await self._watch(asking, jobs, on_status)
        except BenchError as caught:
            error = caught
        except BaseException:
            with suppress(OSError):
                self._save()
            raise
        finally:
            asking.cancel()
            await asyncio.gather(asking, return_exceptions=True)
        scores = self._save()
        gaps = (scores.tasks[name].failed + scores.tasks[name].pending for name in self._ledger.sheets)
        return Finished(scores, self._info, not any(gaps), error)

    def _open_duel(self) -> "Duel | None":
        if self._plan.against is None:
            return None
        from bench.runner.early_stop import Duel, check_opponent

        opponent = self._plan.against.require_scores(self._plan.profile)
        check_opponent(self._info, opponent, list(self._ledger.sheets.values()), self._plan.profile)
        return Duel(self._ledger, opponent)

    def _jobs(self) -> list[Job]:
        order = self._duel.order if self._duel else self._long_tasks_first()
        open_items = [(sheet, item) for sheet, item in order if item.id not in sheet.entries]
        return [Job(place, sheet, item) for place, (sheet, item) in enumerate(open_items)]

    def _long_tasks_first(self) -> list[tuple[TaskState, Item[Any]]]:
        """So that the run does not end on a few long replies with the other slots idle.

        A few items of every task go ahead, which shows at once what would spoil the night.
        Items that failed before go last, so that they cannot hold up the others.
        """
        earlier = self._plan.folder.read_scores(self._plan.profile)
        failed = {
            (task, verdict.id)
            for task, verdicts in (earlier.verdicts if earlier else {}).items()
            for verdict in verdicts
            if verdict.outcome is Outcome.FAILED
        }
        ranked = [
            (
                (sheet.name, item.id) in failed,
                rank >= _PILOT_ITEMS,
                -sheet.loaded.spec.reply_tokens,
                sheet,
                item,
            )
            for sheet in self._ledger.sheets.values()
            for rank, item in enumerate(sheet.items)
        ]
        return [(sheet, item) for *_, sheet, item in sorted(ranked, key=lambda row: row[:3])]

    def _begin(self, jobs: Sequence[Job]) -> None:
        plan, info = self._plan, self._info
        if jobs or info.concurrency is None:
            info.concurrency = sum(replica.concurrency for replica in self._replicas)
        if plan.redo_truncated:
            reopen_truncated(plan.folder, info)
        plan.folder.write_info(info)
        total = sum(len(sheet.items) for sheet in self._ledger.sheets.values())
        log.info(
            "%s: suite %s, profile %s. Items to ask: %s of %s, %d at once.",
            *(info.name, info.suite, plan.profile, f"{len(jobs):,}", f"{total:,}", info.concurrency),
        )
        if info.server:
            for finding in context_findings(info.server, (job.item.messages for job in jobs), plan.settings):
                log.warning("%s", finding)
        self._ledger.grade_stored()
        self._save()

    async def _ask(self, jobs: Sequence[Job]) -> None:
        try:
            await Pool(self._replicas, self._plan.settings, self._store, self._fail).work(jobs)
        except BenchError:
            await self._ledger.settle()
            raise
        await self._ledger.settle()

    async def _watch(
        self, asking: asyncio.Task[None], jobs: Sequence[Job], on_status: Callable[[Status], None] | None
    ) -> None:
        """Report and keep the files current, until all is done or the duel is decided."""

        def stop_if_decided(*_: object) -> None:
            worth_it = (job.item.id not in job.sheet.entries for job in reversed(jobs))
            if self._duel and not self._stopped and self._duel.is_decided() and any(worth_it):
                self._stopped = asking.cancel()

        self._ledger.watchers += [stop_if_decided, EarlyWarnings(self._ledger, self._info)]
        stop_if_decided()
        save_at = time.monotonic() + _CHECKPOINT_S
        while not asking.done():
            await asyncio.wait([asking], timeout=_TICK_S)
            if on_status:
                concurrency = sum(replica.concurrency for replica in self._replicas if not replica.lost)
                on_status(status(self._ledger, self._weights, concurrency))
            await asyncio.to_thread(self._ledger.sync)
            if (started := time.monotonic()) > save_at:
                self._save()
                # Saving holds up the requests, so a large run does it less often.
                save_at = started + max(_CHECKPOINT_S, (time.monotonic() - started) / _CHECKPOINT_SHARE)
        if not self._stopped:
            asking.result()

    def _store(self, job: Job, reply: Reply, client: ChatClient) -> None:
        stored = StoredReply(
            id=job.item.id,
            prompt=digest(job.item.messages),
            limits=TokenLimits(
                max_tokens=self._plan.settings.max_tokens, context_size=client.info.context_size
            ),
            **reply.model_dump(),
        )
        self._ledger.add(job.sheet, job.item, stored)
        if dropped := sorted(client.dropped_fields.difference(self._info.dropped_fields)):
            log.warning("The server rejects %s, so requests go without it.", " and ".join(dropped))
            self._info.dropped_fields = sorted({*self._info.dropped_fields, *dropped})
            self._plan.folder.write_info(self._info)

    def _fail(self, job: Job, error: BenchError) -> None:
        reason = str(error)
        if job.sheet.loaded.spec.private:
            # A server's message can quote the question, and the reason goes into files that are shared.
            log.warning("%s:%s: %s", job.sheet.name, job.item.id, error.cause)
            reason = f"The request failed. {error.remedy}".strip()
        self._ledger.fail(job.sheet, job.item, reason)

    def _save(self) -> Scores:
        plan, duel = self._plan, self._duel if self._stopped else None
        # Quick is a part of full, so a full run fills both.
        profiles = Profile if plan.profile is Profile.FULL and duel is None else [plan.profile]
        results = {
            profile: {
                name: task_result(
                    self._ledger,
                    self._info,
                    sheet,
                    profile,
                    limit=plan.limit,
                    only=(duel.taken(sheet), STOPPED_EARLY) if duel else None,
                )
                for name, sheet in self._ledger.sheets.items()
            }
            for profile in profiles
        }
        stop = duel.stop() if duel else None
        return save(plan.folder, self._info, self._weights, results, early_stop=stop)[plan.profile]
