"""One pool of requests for all tasks and servers: keep every slot busy, and try again where that can help."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from bench.core.chat import Message, Reply, Settings
from bench.core.errors import BenchError
from bench.core.retry import pause_s
from bench.runner.jobs import Job, Queue
from bench.runner.lengths import Ceiling
from bench.runner.receiver import Receiver
from bench.runner.replica import Replica
from bench.server.errors import (
    BrokenReplyError,
    CrowdedError,
    EmptyReplyError,
    RejectedError,
    TooLongError,
    UnavailableError,
)

log = logging.getLogger("bench")

MOST_TRIES = 8
COSTLY_TRIES, COSTLY_S = 3, 180
"""An attempt whose broken replies have taken this long gets only this many tries."""
MOST_EMPTY_TRIES = 6
MOST_FAILED_IN_A_ROW = 5
"""Attempts given up one after another, after which the fault is taken to be the server's."""
_OUTAGES_BEFORE_LAST = 3
_LAST_CHECK_S, _HURRIED_CHECK_S = 30.0, 1.5
_GREETING = [Message(role="user", content="Say hello.")]


class Pool:
    """Each server's slots take the next job when free, so a faster server takes more of them."""

    def __init__(
        self,
        servers: Sequence[Replica],
        settings: Settings,
        jobs: Iterator[Job],
        receiver: Receiver,
        pause: Callable[[], Awaitable[None]] | None = None,
    ):
        """A slot awaits `pause` before it takes a job."""
        self._pause = pause
        self._servers = list(servers)
        self._settings = settings
        self._receiver = receiver
        self._queue = Queue(jobs)
        self._ceiling = Ceiling()
        for server in servers:
            server.weights.on_doubt = self._withdraw

    async def work(self) -> None:
        """Returns when each job has a reply or has failed. Raises when no server is left."""
        tasks = {server: [asyncio.create_task(server.watch())] for server in self._servers}
        # Slot by slot, so that a few jobs are spread over the servers too.
        for number in range(max(server.concurrency for server in self._servers)):
            for server in self._servers:
                tasks[server].append(asyncio.create_task(self._slot(server, number)))
        started: set[asyncio.Task[Any]] = {task for each in tasks.values() for task in each}
        running = set(started)
        try:
            while not self._queue.finished.is_set():
                finished = asyncio.create_task(self._queue.finished.wait())
                running.add(finished)
                ended, running = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
                finished.cancel()
                running.discard(finished)
                for task in ended:
                    if not task.cancelled():
                        task.result()
                if self._queue.finished.is_set():
                    await self.check_weights(_LAST_CHECK_S)
                for server in self._lost_servers():
                    for task in tasks[server]:
                        task.cancel()
                self._queue.wake()  # A slot that has ended may have left a long text open.
        except BaseException:
            # Several slots can fail at once, and asyncio prints any error that nobody has collected.
            await _cancel(running | started)
            await self.check_weights()
            raise
        await _cancel(running)

    async def check_weights(self, seconds: float = _HURRIED_CHECK_S) -> None:
        """Check each server that has given replies since its last check. Call it before saving scores."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await asyncio.gather(
                    *(server.check() for server in self._servers if server.weights.unchecked)
                )

    def _lost_servers(self) -> list[Replica]:
        """Those that were lost since the last call. Raises if work is left and no server is."""
        # Requests under way may still end well, unless they went to other weights.
        lost = [each for each in self._servers if each.lost and (each.weights.changed or not each.active)]
        if len(lost) == len(self._servers):
            assert lost[0].lost
            if self._queue.finished.is_set():
                return []
            raise lost[0].lost
        for server in lost:
            self._servers.remove(server)
            log.warning("%s Its items go to the other servers.", server.lost and server.lost.cause)
        return lost

    def _withdraw(self, jobs: Sequence[Job]) -> None:
        jobs = list(dict.fromkeys(jobs))
        self._receiver.withdraw(jobs)
        for job in jobs:
            if job.is_done:
                self._queue.put(job)

    async def _slot(self, server: Replica, number: int) -> None:
        while number < server.concurrency and await server.is_ready():
            if self._pause:
                await self._pause()
            job, is_done = await self._queue.take(server), False
            try:
                if not (server.is_in_trouble or number >= server.concurrency):
                    is_done = await self._try(server, job)
            finally:
                if is_done:
                    self._queue.done(job)
                else:
                    # An item that crashes the server looks like an outage, and must not hold up the rest.
                    self._queue.put(job, last=job.outages >= _OUTAGES_BEFORE_LAST)

    async def _try(self, server: Replica, job: Job) -> bool:
        """One request. False if the job needs another."""
        started, concurrency, earlier = time.monotonic(), server.concurrency, job.earlier
        try:
            if job.empty_tries == MOST_EMPTY_TRIES - 1 and not await self._answers_at_all(server):
                return False
            reply = await self._ask(server, job)
        except RejectedError as error:
            return self._after_rejection(job, error)
        except UnavailableError as error:
            return self._after_outage(server, job, error)
        except EmptyReplyError as error:
            return self._after_empty(server, job, error)
        except BrokenReplyError as error:
            if isinstance(error, CrowdedError) and concurrency > 1:
                _thin_out(server, concurrency, error)
                return False
            job.wasted_s += time.monotonic() - started
            return await self._after_break(server, job, error)
        # Where a model has fallen silent, a trivial prompt shows whether its server is broken.
        if _is_blank(reply) and self._receiver.has_answers and job.empty_tries < MOST_EMPTY_TRIES - 1:
            job.empty_tries += 1
            return False
        # The second test finds a conversation whose earlier replies were withdrawn meanwhile.
        if not await server.weights.allows_reply() or job.earlier is not earlier:
            return False
        server.succeeded()
        server.weights.unchecked.append(job)
        return self._receiver.store(job, reply, server.client)

    async def _ask(self, server: Replica, job: Job) -> Reply:
        if error := self._ceiling.error_for(job):
            raise error.with_traceback(None)
        settings = self._settings
        if job.attempt.repeat and settings.seed is not None:
            settings = settings.model_copy(update={"seed": (settings.seed + job.attempt.repeat) % 2**31})
        server.weights.note_request()
        server.active += 1
        try:
            return await server.client.ask(job.messages, settings, job.item.request)
        finally:
            server.active -= 1

    async def _answers_at_all(self, server: Replica) -> bool:
        """Whether a trivial prompt gets a reply that is not empty. If it never does, the server is lost."""
        settings = self._settings.model_copy(update={"max_tokens": 16})
        for setbacks in range(MOST_FAILED_IN_A_ROW):
            try:
                if not _is_blank(await server.client.ask(_GREETING, settings)):
                    return True
            except EmptyReplyError:
                pass
            except (BrokenReplyError, RejectedError):
                return True  # That is not an empty reply, which is all that matters here.
            await asyncio.sleep(pause_s(setbacks))
        server.lost = BenchError(
            f"The server at {server.client.address.url} sends empty replies. "
            "It does so even for a trivial prompt, so the fault is the server's.",
            "See its log for the reason, and restart it.",
        )
        return False

    def _after_rejection(self, job: Job, error: RejectedError) -> bool:
        if isinstance(error, TooLongError):
            self._ceiling.note(job, error)
        if not self._ceiling.leaves_out(job):
            self._receiver.fail(job, error)
        return True

    def _after_empty(self, server: Replica, job: Job, error: EmptyReplyError) -> bool:
        job.empty_tries += 1
        if job.empty_tries < MOST_EMPTY_TRIES:
            return False
        if not self._receiver.note_silence(job, error):
            _count_failure(server, error)
        return True

    def _after_outage(self, server: Replica, job: Job, error: UnavailableError) -> bool:
        server.unavailable(error)
        if error.retry_after_s is None:
            job.outages += 1
        is_to_blame = job.outages >= _OUTAGES_BEFORE_LAST and not self._queue.has_new()
        if (
            is_to_blame
            and server.overdue
            and len(self._servers) == 1
            and self._queue.put_last < MOST_FAILED_IN_A_ROW
        ):
            self._receiver.fail(job, error)
            return True
        return False

    async def _after_break(self, server: Replica, job: Job, error: BrokenReplyError) -> bool:
        server.doubted = True
        job.broken_tries += 1
        if job.broken_tries < (COSTLY_TRIES if job.wasted_s > COSTLY_S else MOST_TRIES):
            await asyncio.sleep(pause_s(job.broken_tries - 1))
            return False
        self._receiver.fail(job, error)
        _count_failure(server, error)
        return True


def _is_blank(reply: Reply) -> bool:
    """Whether it holds no more than a line break and an end token."""
    has_output = reply.content.strip() or reply.reasoning.strip() or reply.tool_calls
    return not (has_output or reply.truncated or reply.parser_failed) and (reply.completion_tokens or 0) <= 2


def _count_failure(server: Replica, error: BenchError) -> None:
    server.failed_in_a_row += 1
    if server.failed_in_a_row >= MOST_FAILED_IN_A_ROW:
        server.lost = BenchError(
            f"{MOST_FAILED_IN_A_ROW} items in a row failed at {server.client.address.url}. {error.cause}",
            error.remedy,
        )


def _thin_out(server: Replica, concurrency: int, error: CrowdedError) -> None:
    if server.concurrency == concurrency:  # Requests that fail together halve it once.
        server.concurrency = concurrency // 2
        log.warning("%s Going on with %d at once.", error.cause, server.concurrency)


async def _cancel(tasks: set[asyncio.Task[Any]]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
