"""One server of a run: how many requests it takes, and whether it is fit for the next."""

import asyncio
import logging
import time

from bench.core.errors import BenchError, InputError
from bench.server.client import ChatClient
from bench.server.errors import UnavailableError
from bench.store.identity import weight_changes

log = logging.getLogger("bench")

LONGEST_RETRY_AFTER_S = 900
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.1, 8.0
_SETBACKS_BEFORE_NOTICE = 5


def pause_s(setbacks: int) -> float:
    return min(_FIRST_PAUSE_S * (1 << min(setbacks, 16)), _LONGEST_PAUSE_S)


class Replica:
    def __init__(self, client: ChatClient, concurrency: int, patience_s: float) -> None:
        self.client = client
        self.concurrency = concurrency
        self.active = 0
        self.broken_in_a_row = 0
        self.doubted = False
        """It must show that it is up, with the same weights, before it gets another request."""
        self.last_straw: BenchError | None = None
        """Set when patience is used up; it is lost unless a request under way succeeds."""
        self.lost: BenchError | None = None
        self._expected = client.info
        self._patience_s = patience_s
        self._gate = asyncio.Lock()
        self._resume_at = 0.0
        self._setbacks = 0
        self._waited_s = 0.0

    def succeeded(self) -> None:
        self._setbacks, self._waited_s, self.broken_in_a_row, self.last_straw = 0, 0.0, 0, None

    def unavailable(self, error: UnavailableError) -> None:
        now, retry_after_s = time.monotonic(), error.retry_after_s or 0
        self.doubted = True
        if now >= self._resume_at:  # Requests that fail together are one setback.
            self._resume_at = now + pause_s(self._setbacks)
            self._setbacks += 1
            if self._setbacks == _SETBACKS_BEFORE_NOTICE or retry_after_s > _LONGEST_PAUSE_S:
                log.info(
                    "%s Waiting up to %g s (--patience).", error.cause, max(self._patience_s, retry_after_s)
                )
        self._resume_at = max(self._resume_at, now + retry_after_s)
        if retry_after_s > LONGEST_RETRY_AFTER_S:
            self.last_straw = BenchError(
                f"{error.cause} It asks to wait {retry_after_s:.0f} s.", error.remedy
            )
        elif self._waited_s > self._patience_s:
            self.last_straw = BenchError(f"{error.cause} Gave up after {self._waited_s:.0f} s.", error.remedy)

    async def is_fit(self) -> bool:
        """Wait out a setback. False once the server is given up."""
        async with self._gate:
            while self.doubted and not self.lost:
                if self.last_straw is None:
                    started = time.monotonic()
                    while (wait_s := self._resume_at - time.monotonic()) > 0:
                        await asyncio.sleep(wait_s)
                    await self._examine()
                    self._waited_s += time.monotonic() - started
                elif self.active:  # It may only be busy with these, and one reply would redeem it.
                    await asyncio.sleep(_FIRST_PAUSE_S)
                else:
                    self.lost = self.last_straw
        return not self.lost

    async def _examine(self) -> None:
        try:
            info = await self.client.describe()
        except UnavailableError as error:
            self.unavailable(error)
        except BenchError as error:
            # While it restarts, a server can list no model, or a proxy show its own page.
            self.unavailable(UnavailableError(error.cause, error.remedy))
        else:
            self.doubted = time.monotonic() < self._resume_at or self.last_straw is not None
            if changes := weight_changes(self._expected, info):
                self.lost = InputError(
                    f"{self.client.address.url} came back with other weights: {changes[0]}.",
                    "Load the first ones again.",
                )


async def greet(client: ChatClient, patience_s: float) -> None:
    """Learn what the server serves, waiting for one that is loading or busy."""
    deadline, setbacks = time.monotonic() + patience_s, 0
    while True:
        try:
            await client.describe()
            return
        except UnavailableError as error:
            wait_s = error.retry_after_s or pause_s(setbacks)
            if not error.answered or time.monotonic() + wait_s > deadline:
                raise
            if not setbacks:
                log.info("%s Waiting up to %g s (--patience).", error.cause, patience_s)
            setbacks += 1
            await asyncio.sleep(wait_s)
