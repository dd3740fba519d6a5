"""The attempts that wait for a reply, and the queue from which the servers' slots take them."""

import asyncio
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from bench.core.chat import Message, Reply
from bench.runner.state import TaskState
from bench.store.replies import Attempt
from bench.tasks.base import Item


@dataclass(eq=False)
class Job:
    task: TaskState
    attempt: Attempt
    messages: list[Message]
    """What to send next."""
    earlier: list[Reply] = field(default_factory=list)
    """The conversation's replies so far."""
    broken_tries: int = 0
    empty_tries: int = 0
    outages: int = 0
    wasted_s: float = 0
    is_done: bool = False

    @property
    def item(self) -> Item[Any]:
        return self.task.items[self.attempt.id]


class Queue:
    """New jobs are drawn only when a slot is free, so their order can depend on the replies so far."""

    def __init__(self, new: Iterator[Job]) -> None:
        self._new = new
        self._first: deque[Job] = deque()
        self._last: deque[Job] = deque()
        self._out: set[Job] = set()
        self._changed = asyncio.Event()
        self.finished = asyncio.Event()
        """Set while no job is waiting or under way."""

    async def take(self) -> Job:
        while not (job := self._next()):
            if not self._out:
                self.finished.set()
            self._changed.clear()
            await self._changed.wait()
        self._out.add(job)
        return job

    def put(self, job: Job, *, last: bool = False) -> None:
        """Queue a job again: before all new ones, or with `last` after them."""
        self._out.discard(job)
        job.is_done = False
        (self._last if last else self._first).append(job)
        self.finished.clear()
        self._changed.set()

    def done(self, job: Job) -> None:
        self._out.discard(job)
        job.is_done = True
        if not (self._out or self.has_new() or self._last):
            self.finished.set()

    def has_new(self) -> bool:
        """Whether any job waits, apart from those that were put last."""
        if not self._first and (job := next(self._new, None)):
            self._first.append(job)
        return bool(self._first)

    @property
    def put_last(self) -> int:
        return len(self._last)

    def _next(self) -> Job | None:
        waiting = self._first if self.has_new() else self._last
        return waiting.popleft() if waiting else None
