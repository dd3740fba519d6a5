"""One pool of requests for all tasks and servers: keep every slot busy, and ask again where that can help."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from bench.core.chat import Reply, Settings
from bench.core.errors import BenchError
from bench.runner.replica import Replica, pause_s
from bench.runner.state import TaskState
from bench.server.client import ChatClient
from bench.server.errors import BrokenReplyError, CrowdedError, RejectedError, UnavailableError
from bench.tasks.base import Item

log = logging.getLogger("bench")

MOST_ATTEMPTS = 8
COSTLY_ATTEMPTS, COSTLY_S = 3, 180
"""An item whose broken replies have taken this long gets only this many attempts."""
MOST_BROKEN_IN_A_ROW = 5
"""Items given up one after another, after which the fault is taken to be the server's."""
_OUTAGES_BEFORE_LAST = 3


@dataclass(order=True)
class Job:
    place: int
    """In the queue: lowest first."""
    sheet: TaskState = field(compare=False)
    item: Item[Any] = field(compare=False)
    attempts: int = 0
    wasted_s: float = 0
    outages: int = 0


class Pool:
    """Each server's slots take the next job when free, so a faster server takes more of them."""

    def __init__(
        self,
        servers: Sequence[Replica],
        settings: Settings,
        on_reply: Callable[[Job, Reply, ChatClient], None],
        on_failure: Callable[[Job, BenchError], None],
    ) -> None:
        self._servers = list(servers)
        self._settings = settings
        self._on_reply = on_reply
        self._on_failure = on_failure
        self._queue: asyncio.PriorityQueue[Job] = asyncio.PriorityQueue()
        self._last_place = 0

    async def work(self, jobs: Sequence[Job]) -> None:
        """Returns when each job has a reply or has failed. Raises when no server is left."""
        for job in jobs:
            self._queue.put_nowait(job)
            self._last_place = max(self._last_place, job.place)
        finished = asyncio.create_task(self._queue.join())
        # Slot by slot, so that a few jobs are spread over the servers too.
        running = {
            asyncio.create_task(self._slot(server, number))
            for number in range(max(server.concurrency for server in self._servers))
            for server in self._servers
        } | {finished}
        try:
            while not finished.done():
                ended, running = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
                if errors := [error for task in ended if (error := task.exception())]:
                    raise errors[0]
                if running == {finished} and not self._queue.empty():
                    raise self._give_up()
                self._drop_lost_servers()
        finally:
            for task in running:
                task.cancel()
            await asyncio.gather(*running, return_exceptions=True)

    async def _slot(self, server: Replica, number: int) -> None:
        while number < server.concurrency and await server.is_fit():
            job = await self._queue.get()
            if (
                server.doubted
                or server.lost
                or number >= server.concurrency
                or not await self._try(server, job)
            ):
                self._queue.put_nowait(job)
            self._queue.task_done()

    async def _try(self, server: Replica, job: Job) -> bool:
        """One attempt. False if the job needs another."""
        started, concurrency = time.monotonic(), server.concurrency
        server.active += 1
        try:
            try:
                reply = await server.client.ask(job.item.messages, self._settings)
            finally:
                server.active -= 1
        except RejectedError as error:
            self._on_failure(job, error)
            return True
        except UnavailableError as error:
            server.unavailable(error)
            return self._after_outage(server, job, error)
        except BrokenReplyError as error:
            if isinstance(error, CrowdedError) and concurrency > 1:
                self._thin_out(server, concurrency, error)
                return False
            job.wasted_s += time.monotonic() - started
            return await self._after_break(server, job, error)
        server.succeeded()
        self._on_reply(job, reply, server.client)
        return True

    def _after_outage(self, server: Replica, job: Job, error: UnavailableError) -> bool:
        """An item that itself brings a server down looks like an outage, and must not hold up the rest."""
        if error.retry_after_s is None:
            job.outages += 1
        if job.outages < _OUTAGES_BEFORE_LAST:
            return False
        if server.last_straw and len(self._servers) == 1 and self._queue.qsize() < MOST_BROKEN_IN_A_ROW:
            self._on_failure(job, error)
            return True
        job.place = self._last_place = self._last_place + 1
        return False

    async def _after_break(self, server: Replica, job: Job, error: BrokenReplyError) -> bool:
        server.doubted = True
        job.attempts += 1
        if job.attempts < (COSTLY_ATTEMPTS if job.wasted_s > COSTLY_S else MOST_ATTEMPTS):
            await asyncio.sleep(pause_s(job.attempts - 1))
            return False
        self._on_failure(job, error)
        server.broken_in_a_row += 1
        if server.broken_in_a_row >= MOST_BROKEN_IN_A_ROW:
            server.lost = BenchError(
                f"Every reply of {server.client.address.url} breaks. {error.cause}", error.remedy
            )
        return True

    @staticmethod
    def _thin_out(server: Replica, concurrency: int, error: CrowdedError) -> None:
        if server.concurrency == concurrency:  # Requests that fail together halve it once.
            server.concurrency = concurrency // 2
            log.warning("%s Going on with %d at once.", error.cause, server.concurrency)

    def _drop_lost_servers(self) -> None:
        for server in [server for server in self._servers if server.lost]:
            if any(not other.lost for other in self._servers):
                self._servers.remove(server)
                log.warning("%s Its items go to the other servers.", server.lost and server.lost.cause)

    def _give_up(self) -> BenchError:
        return next(server.lost for server in self._servers if server.lost)
