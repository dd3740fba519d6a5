"""A whole speed measurement: the warm-up, each context, each load level, stored as it goes.

measurement = measure_speed(SpeedPlan(run=run, model="qwen3", address=address, contexts=[512]))
"""

import logging
from collections.abc import Callable
from dataclasses import dataclass

from pydantic import Field

from bench.core.chat import Settings
from bench.core.errors import InputError
from bench.core.loop import Loop
from bench.server.client import ChatClient
from bench.server.errors import ServerError, TooLongError, UnauthorisedError
from bench.speed.history import SpeedHistory
from bench.speed.plan import DEFAULT_CONTEXTS, LONGEST_UNTOLD, SpeedPlan
from bench.speed.sampler import Sampler
from bench.speed.summary import mislabelled, warnings_for
from bench.store.identity import recordable
from bench.store.records import now
from bench.store.run import Run
from bench.store.speed_records import Failure, Measurement

log = logging.getLogger("bench")


@dataclass(frozen=True)
class Step:
    """What is being measured now."""

    label: str
    done: int
    total: int


class SpeedResult(Measurement):
    """What was measured now, and the run that stores it."""

    run: Run = Field(exclude=True)
    forecast: str | None = Field(default=None, exclude=True)
    """How long the profiles take at this speed, in a sentence."""


class SpeedInterrupt(KeyboardInterrupt):
    """Ctrl-C. `measurement` holds what was done by then, which is stored."""

    def __init__(self, measurement: SpeedResult) -> None:
        super().__init__()
        self.measurement = measurement


def measure_speed(plan: SpeedPlan, progress: Callable[[Step], None] = lambda _: None) -> Measurement:
    """Measure, store, and return what was measured now. A context that fails is in `failed`, not raised."""
    with Loop() as loop, plan.run.lock():
        work = _SpeedRun(plan, progress)
        try:
            loop.run(work.run())
        except KeyboardInterrupt:
            raise SpeedInterrupt(SpeedResult(**vars(work.measurement), run=plan.run)) from None
    return work.measurement


class _SpeedRun:
    def __init__(self, plan: SpeedPlan, progress: Callable[[Step], None]) -> None:
        self._plan = plan
        self._progress = progress
        self._label = ""
        self._history = SpeedHistory(plan)
        self._client = ChatClient(plan.address, plan.served_name, silence_s=plan.silence_s)
        self._sampler = Sampler(
            self._client, plan, lambda done: progress(Step(self._label, done, plan.repetitions))
        )
        self.measurement = Measurement(
            route=plan.route,
            model=plan.served_name,
            date=now(),
            hardware=" ".join((plan.hardware or "").split()) or self._history.known_hardware(),
            base_url=plan.address.url,
            temperature=plan.temperature,
            extra_body=recordable(Settings(extra_body=plan.extra_body)).extra_body,
        )

    async def run(self) -> None:
        async with self._client:
            await self._prepare()
            await self._measure_contexts()
            if self.measurement.contexts:
                await self._measure_load(self.measurement.contexts[0].context)
        if stored := self._store():
            measured = {row.context for row in self.measurement.contexts}
            if kept := [f"{row.context:,}" for row in stored.contexts if row.context not in measured]:
                log.info("The run keeps its earlier figures for context %s.", " and ".join(kept))

    async def _prepare(self) -> None:
        measurement = self.measurement
        self._history.require_same_server(await self._client.describe())
        self._progress(Step("Warm-up", 0, 1))
        await self._sampler.warm_up()
        measurement.server = self._client.info  # A proxy may show only in a reply.
        self._history.require_same_server(measurement.server)
        measurement.round_trip_s = self._sampler.round_trip_s
        measurement.output_tokens = self._sampler.output_tokens
        if warning := mislabelled(measurement):
            log.warning("%s", warning)
        if changes := self._history.setting_changes(measurement):
            log.info(
                "The setting has changed (%s), so the new figures replace all stored for the route %s.",
                ", ".join(changes),
                measurement.route,
            )

    def _contexts(self) -> list[int]:
        if self._plan.contexts:
            return sorted(set(self._plan.contexts))
        limit = self._client.info.context_size
        if not limit:
            return [context for context in DEFAULT_CONTEXTS if context <= LONGEST_UNTOLD]
        if fitting := [context for context in DEFAULT_CONTEXTS if self._sampler.fits(context)]:
            return fitting
        raise InputError(
            f"The server's context of {limit:,} tokens is too small for the default contexts.",
            "Raise it, or choose a shorter --context.",
        )

    async def _measure_contexts(self) -> None:
        for context in self._contexts():
            self._label = f"Context {context:,}"
            try:
                self.measurement.contexts.append(await self._sampler.measure_context(context))
            except ServerError as error:
                if isinstance(error, TooLongError) and self.measurement.contexts and not self._plan.contexts:
                    log.info("Context %s is beyond this server. %s", f"{context:,}", error.cause)
                    return
                self._note_failure(error, context)
                if isinstance(error, TooLongError) and not self._plan.contexts:
                    return
            self._store()

    async def _measure_load(self, context: int) -> None:
        for concurrency in sorted(set(self._plan.concurrency)):
            self._label = f"{concurrency} at once"
            try:
                self.measurement.load.append(await self._sampler.measure_load(concurrency, context))
            except ServerError as error:
                self._note_failure(error, context, concurrency)
            self._store()

    def _note_failure(self, error: ServerError, context: int, concurrency: int | None = None) -> None:
        if isinstance(error, UnauthorisedError):
            raise error
        url = self._plan.address.url  # The cause may be published, and the host's name be private.
        cause = str(error).replace(f" at {url}", "").replace(url, "the server")
        failure = Failure(context=context, concurrency=concurrency, cause=cause)
        self.measurement.failed.append(failure)
        log.info("%s failed: %s", failure.label, error.cause)

    def _store(self) -> Measurement | None:
        """Failures alone are not stored: they would displace figures, or take up the run's name."""
        self.measurement.warnings = list(warnings_for(self.measurement))
        return self._history.store(self.measurement) if self.measurement.contexts else None
