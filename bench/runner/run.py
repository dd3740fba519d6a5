"""A run from end to end: check, ask, store, grade, score."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AsyncExitStack, suppress
from functools import partial
from itertools import chain
from math import inf

from bench.analysis.scores import suite_weights
from bench.core.enums import Outcome, Profile, ThinkingStyle
from bench.core.errors import BenchError, InputError
from bench.core.loop import Loop
from bench.datasets import Progress
from bench.runner import schedule
from bench.runner.checks import missing_replies, note_tasks, open_run
from bench.runner.lengths import within_context
from bench.runner.needs import require_needs
from bench.runner.plan import Plan
from bench.runner.pool import Pool
from bench.runner.progress import EarlyWarnings, Status, StatusReader
from bench.runner.receiver import Receiver
from bench.runner.redo import redo, redo_truncated
from bench.runner.regrade import regrade_tasks
from bench.runner.replica import Replica, greet
from bench.runner.result import RunError, RunInterrupt, RunResult
from bench.runner.reuse import reuse_replies
from bench.runner.score_files import Scope, save, task_result
from bench.runner.state import RunState, TaskState
from bench.runner.stopper import Stopper, Stragglers
from bench.server.client import ChatClient
from bench.server.context import context_findings
from bench.server.errors import UnavailableError
from bench.store.caveats import Caveat
from bench.store.local import remember
from bench.store.records import RunInfo
from bench.store.replies import Attempt
from bench.store.scores import Scores, overall_shares
from bench.tasks.prepared import load_tasks

log = logging.getLogger("bench")

DEFAULT_CONCURRENCY = 4
"""For a server that does not tell its slots."""
_MOST_UNGRADED = 16
"""Where verdicts can end a run early, asking far ahead of them would waste replies."""
_TICK_S, _CHECKPOINT_S, _CHECKPOINT_SHARE = 0.5, 60, 0.002
_GRADING_SHARE, _LONGEST_GRADING_S, _SAVING_S = 0.02, 20, 0.6
"""What a budget keeps back, for the last verdicts and for saving."""


def run_plan(
    plan: Plan, *, on_download: Progress | None = None, on_status: Callable[[Status], None] | None = None
) -> RunResult:
    """Ask for every reply that is not stored yet. However it ends, what has arrived is stored."""
    with Loop() as loop, plan.run.lock():
        stack = AsyncExitStack()
        try:
            clients = loop.run(_connect(plan, stack))
            info = open_run(plan, clients)
            _note_serving(plan, info)
            plan = within_context(plan, info)
            # Outside the event loop, which would not let Ctrl-C end a download.
            loaded = load_tasks(plan.suite, [task.spec for task in plan.tasks], on_download)
            note_tasks(info, loaded)
            tasks = [
                TaskState(plan.run, info, each, each.sample(plan.profile, task.limit), task.repeats)
                for each, task in zip(loaded, plan.tasks, strict=True)
            ]
            with RunState(plan.run, info, tasks) as state:
                runner = Runner(plan, info, state, clients)
                try:
                    loop.run(runner.work(on_status))
                except KeyboardInterrupt:
                    if runner.scores is None:
                        raise
                    raise RunInterrupt(runner.result()) from None
        finally:
            loop.run(stack.aclose())
        if runner.moves_other_tasks():
            regrade_tasks(plan.run, info, plan.suite, state.others_in_doubt, on_download=on_download)
            runner.save()
        if runner.error:
            raise RunError(runner.error, runner.result())
        return runner.result()


def _note_serving(plan: Plan, info: RunInfo) -> None:
    if info.launch and len(info.launch.command) > 1 and not plan.launch:
        log.warning("The run was served with `%s`. Make sure that this server is too.", info.launch.shown)
    info.launch = plan.launch or info.launch


async def _connect(plan: Plan, stack: AsyncExitStack) -> list[ChatClient]:
    clients, absent = [], []
    for address in plan.addresses:
        client = await stack.enter_async_context(ChatClient(address, plan.model, silence_s=plan.silence_s))
        try:
            await greet(client, min(plan.patience_s, (plan.deadline or inf) - time.monotonic()))
            clients.append(client)
        except UnavailableError as error:
            absent.append(error)
    # In a new run it is probably a typo. A run under way should not wait for a replica that died.
    if absent and not (clients and plan.run.tasks_with_replies()):
        raise InputError(absent[0].cause, absent[0].remedy)
    for missing in absent:
        log.warning("%s Going on without it.", missing.cause)
    return clients


class Runner:
    """One command's work on a run."""

    def __init__(self, plan: Plan, info: RunInfo, state: RunState, clients: Sequence[ChatClient]) -> None:
        self.scores: Scores | None = None
        self._plan, self._info, self._state = plan, info, state
        self._weights = suite_weights(plan.suite)
        self._replicas = [
            Replica(
                client,
                plan.concurrency or client.info.slots or DEFAULT_CONCURRENCY,
                plan.patience_s,
                server_samples=plan.settings.server_samples,
            )
            for client in clients
        ]
        self._receiver = Receiver(plan, info, state, clients)
        self._stopper = self._open_stopper()
        self._stragglers = Stragglers(state, self._stopper) if self._stopper else None
        if self._stopper:
            self._receiver.on_withdrawal = self._stopper.start_again
        self._stopped = self._out_of_time = False
        self.error: BenchError | None = None
        self._save_at = (plan.deadline or inf) - _SAVING_S
        left_s = self._save_at - time.monotonic()
        self._stop_asking_at = self._save_at - min(_GRADING_SHARE * left_s, _LONGEST_GRADING_S)

    async def work(self, on_status: Callable[[Status], None] | None) -> None:
        jobs = self._receiver.jobs(await self._begin())
        jobs = self._stragglers.following(jobs) if self._stragglers else jobs
        pause = partial(self._state.catch_up, _MOST_UNGRADED) if self._stopper else None
        pool = Pool(self._replicas, self._plan.settings, jobs, self._receiver, pause)
        asking = asyncio.create_task(self._ask(pool))
        try:
            await self._watch(asking, pool, on_status)
        except BaseException:
            asking.cancel()
            await asyncio.gather(asking, return_exceptions=True)
            with suppress(OSError):
                self.save()
            raise
        self.save()

    def result(self) -> RunResult:
        assert self.scores
        tasks = (task for name, task in self.scores.tasks.items() if name in self._state.tasks)
        done = not any(task.failed or task.pending for task in tasks)
        return RunResult(
            **vars(self.scores), info=self._info, done=done, out_of_time=self._out_of_time and not done
        )

    def moves_other_tasks(self) -> bool:
        """Whether these replies have shown how thinking arrives, and other tasks' verdicts depend on it."""
        recorded = self._info.thinking.get("server", ThinkingStyle.NONE)
        return bool(self._state.others_in_doubt) and self._state.thinking.style("server") is not recorded

    def save(self) -> None:
        plan, info, state = self._plan, self._info, self._state
        stopper = self._stopper if self._stopped and self._stopper and self._stopper.is_decided() else None
        styles = info.thinking | state.thinking.styles()
        # Where other tasks' verdicts depend on it, it is recorded only once those are graded again.
        if styles != info.thinking and not self.moves_other_tasks():
            info.thinking = styles
            plan.run.write_info(info)
        scopes = {
            state.tasks[task.spec.name]: (
                Scope(
                    task.limit,
                    task.repeats if plan.guide else 1,
                    stopper.taken(state.tasks[task.spec.name]),
                    Caveat.EARLY_STOP,
                )
                if stopper
                else Scope(task.limit, task.repeats)
            )
            for task in plan.tasks
        }
        # Quick is a part of full, so a full run fills both.
        profiles = (
            Profile if plan.profile is Profile.FULL and not (stopper and plan.against) else [plan.profile]
        )
        results = {
            profile: {
                task.name: task_result(state, info, task, profile, scope) for task, scope in scopes.items()
            }
            for profile in profiles
        }
        state.sync()
        stop = stopper.record() if stopper else None
        self.scores = save(plan.run, info, self._weights, results, early_stop=stop)[plan.profile]

    def _open_stopper(self) -> Stopper | None:
        if self._plan.against is None:
            return self._plan.guide(self._state) if self._plan.guide else None
        from bench.runner.early_stop import EarlyStopper, check_other_run

        other = self._plan.against.require_scores(self._plan.profile)
        check_other_run(self._info, other, self._state.tasks.values(), self._plan.profile)
        return EarlyStopper(self._state, other)

    async def _begin(self) -> schedule.Order:
        """Bring the record and the scores up to date. Returns the attempts to ask."""
        plan, info, state = self._plan, self._info, self._state
        stored = plan.run.all_scores()
        for task in state.tasks.values():
            if error := missing_replies(plan.run, stored.values(), task.name, task.standing.seen):
                log.warning("%s They are asked again.", error.cause)
        if plan.redo_truncated:
            redo_truncated(plan.run, info, state)
        clients = [replica.client for replica in self._replicas]
        await require_needs(plan, clients, [*state.tasks.values()])
        plan.run.write_info(info)
        reuse_replies(plan.run, info, state)
        state.grade_stored()
        if plan.redo:
            await state.settle()
            redo(plan.run, info, state, plan.redo)
        waiting = self._waiting()
        if waiting or info.concurrency is None:
            info.concurrency = sum(replica.concurrency for replica in self._replicas)
            plan.run.write_info(info)
        remember(plan.run, plan.suite, info.base_urls)
        total = sum(len(task.attempts()) for task in state.tasks.values())
        log.info(
            "%s: suite %s, profile %s. Items to ask: %s%s of %s, %d at once.",
            *(info.name, info.suite, plan.profile, "at most " if plan.guide and waiting else ""),
            *(f"{len(waiting):,}", f"{total:,}", info.concurrency),
        )
        if info.server:
            for finding in context_findings(info.server, schedule.prompts_to_size(waiting), plan.settings):
                log.warning("%s", finding)
        order = self._order(stored.get(plan.profile))
        self.save()
        return order

    def _waiting(self) -> list[tuple[TaskState, Attempt]]:
        tasks = [task for task in self._state.tasks.values() if not task.is_left_out]
        return [
            (task, attempt) for task in tasks for attempt in task.attempts() if attempt not in task.replies
        ]

    def _order(self, earlier: Scores | None) -> schedule.Order:
        def is_open(task: TaskState, attempt: Attempt) -> bool:
            return attempt not in task.replies and attempt not in task.verdicts

        state, tasks = self._state, list(self._state.tasks.values())
        if self._stopper:
            return (pair for pair in schedule.by_text(self._stopper.order) if is_open(*pair))
        # Attempts that failed before are asked last, so that they cannot hold up the rest.
        failed = list(self._failed_before(earlier))
        for task, attempt, reason in failed:
            state.fail(task, attempt, reason)
        if self._plan.deadline:
            order = schedule.by_value(state, overall_shares(self._weights), self._stop_asking_at, is_open)
        else:
            order = (pair for pair in schedule.interleaved(tasks) if is_open(*pair))
        return chain(order, ((task, attempt) for task, attempt, _ in failed))

    def _failed_before(self, earlier: Scores | None) -> Iterator[tuple[TaskState, Attempt, str]]:
        waiting = set(self._waiting())
        for name, task in self._state.tasks.items():
            for verdict in earlier.verdicts.get(name, ()) if earlier else ():
                if verdict.outcome is Outcome.FAILED and (task, verdict.attempt) in waiting:
                    yield task, verdict.attempt, verdict.reason

    async def _ask(self, pool: Pool) -> None:
        try:
            await pool.work()
            self._receiver.accept_silences()
        except BenchError as error:
            self.error = error
        await self._state.settle()

    def _stop_if_decided(self, asking: asyncio.Task[None], *_: object) -> None:
        if not (self._stopper and self._stragglers) or self._stopped:
            return
        self._stragglers.write_off()
        if self._stopper.is_decided() and (
            self._stragglers.written_off or any(each not in task.verdicts for task, each in self._waiting())
        ):
            self._stopped = asking.cancel()

    async def _watch(
        self, asking: asyncio.Task[None], pool: Pool, on_status: Callable[[Status], None] | None
    ) -> None:
        """Report and keep the files current, until all is done, the gap is established or the time is up."""

        stop_if_decided = partial(self._stop_if_decided, asking)
        self._state.watchers += [stop_if_decided, EarlyWarnings(self._state, self._info)]
        stop_if_decided()
        reader, checkpoint_at = (
            StatusReader(self._state, self._weights, self._info),
            time.monotonic() + _CHECKPOINT_S,
        )
        while not asking.done():
            if (left_s := self._stop_asking_at - time.monotonic()) <= 0 and not self._out_of_time:
                self._out_of_time = asking.cancel()
            await asyncio.wait([asking], timeout=_TICK_S if left_s <= 0 else min(_TICK_S, left_s))
            if not asking.done():
                self._plan.check_server()
                stop_if_decided()
            self._receiver.note_contexts()
            if on_status:
                on_status(
                    reader.read(sum(replica.concurrency for replica in self._replicas if not replica.lost))
                )
            await asyncio.to_thread(self._state.sync)
            if time.monotonic() > checkpoint_at and not asking.done():
                await pool.check_weights()
                started = time.monotonic()
                self.save()
                # Saving holds up the requests, so a large run does it less often.
                checkpoint_at = started + max(_CHECKPOINT_S, (time.monotonic() - started) / _CHECKPOINT_SHARE)
        if not asking.cancelled():
            return asking.result()
        # The pool checked the weights as it was cancelled.
        self.error = next(filter(None, (replica.weights.changed for replica in self._replicas)), self.error)
        if self._out_of_time:
            with suppress(TimeoutError):
                async with asyncio.timeout(self._save_at - time.monotonic()):
                    await self._state.settle()
        return None
