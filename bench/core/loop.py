"""An event loop for blocking callers, also where one is already running, as in a notebook."""

import asyncio
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, Self, TypeVar

Result = TypeVar("Result")


class Loop:
    """Like `asyncio.Runner`: Ctrl-C cancels the coroutine, lets it tidy up, and then raises."""

    def __init__(self) -> None:
        self._runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        try:
            asyncio.get_running_loop()
            self._thread: ThreadPoolExecutor | None = ThreadPoolExecutor(1)
        except RuntimeError:
            self._thread = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._thread is None:
            self._runner.close()
            return
        with self._thread:
            self._thread.submit(self._runner.close).result()

    def run(self, work: Coroutine[Any, Any, Result]) -> Result:
        if self._thread is None:
            return self._runner.run(work)
        loop = self._runner.get_loop()
        task = loop.create_task(work)
        future = self._thread.submit(loop.run_until_complete, task)
        try:
            return future.result()
        except KeyboardInterrupt:
            loop.call_soon_threadsafe(task.cancel)
            wait([future])
            raise
