"""All that is done with a model while it is loaded: its replies, speed, drift and memory."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from math import inf

from bench.core.errors import BenchError
from bench.drift.steps import has_baseline, measure_candidate, record_baseline, stored_drift
from bench.launch.memory import read_memory
from bench.launch.serving import LOAD_S, Launcher, Served
from bench.pick.decision import Marks
from bench.pick.entrant import Entrant
from bench.pick.items import Guide, Items
from bench.pick.plan import PickPlan
from bench.runner.run import run_plan
from bench.server.discovery import resolve_addresses
from bench.server.swapping import told_memory, unload
from bench.speed.plan import DEFAULT_CONTEXTS, SpeedPlan
from bench.speed.run import measure_speed
from bench.store.picks import Preference
from bench.store.records import Memory

log = logging.getLogger("bench")

_SPEED_SAMPLES = 3
_EXTRAS_S = 300
"""With less of a budget left, the time goes to replies alone."""


class Visit:
    def __init__(self, plan: PickPlan, items: Items, entrant: Entrant, served: Served) -> None:
        self._plan, self._items, self._entrant, self._served = plan, items, entrant, served
        [self._address] = resolve_addresses([served.base_url])

    def ask(self, count: int, base: Marks | None, deadline: float | None) -> None:
        """Get replies to the first `count` items. Against `base`, it ends at the first final look."""
        plan, entrant = self._plan, self._entrant
        result = run_plan(
            replace(
                plan.runs,
                run=entrant.run,
                model=self._served.model,
                addresses=[self._address],
                settings=entrant.settings,
                guide=partial(Guide, self._items, count, base),
                launch=entrant.launch,
                check_server=self._served.check,
                deadline=deadline,
            ),
            on_download=plan.on_download,
            on_status=plan.on_status,
        )
        entrant.is_confirmed = entrant.was_asked = True
        found, pinned = result.info.server.context_size if result.info.server else None, self._served.context
        if found and pinned and found < pinned:
            log.warning(
                "%s got a context of %d tokens, and not the %d asked for.", entrant.name, found, pinned
            )
        if memory := self._memory():
            with entrant.run.lock():
                entrant.run.write_info(result.info.model_copy(update={"memory": memory}))

    def measure(self, baseline: Entrant) -> None:
        """Speed and drift, unless they are stored. The decision needs neither, so a failure is no error.

        Call it before `ask`: a model that has all its replies is not loaded again after an interruption.
        """
        plan, entrant = self._plan, self._entrant
        has_time = (plan.runs.deadline or inf) - time.monotonic() > _EXTRAS_S
        steps: dict[str, tuple[Callable[[], None], bool]] = {
            "speed": (self._speed, has_time or plan.by is Preference.SPEED),
            "drift": (partial(self._drift, baseline), has_time),
        }
        for what, (step, is_wanted) in steps.items():
            try:
                if is_wanted:
                    step()
            except BenchError as error:
                log.info("The %s of %s is not measured. %s", what, entrant.name, error)

    def _speed(self) -> None:
        runs, entrant = self._plan.runs, self._entrant
        if entrant.run.read_speed() is None:
            log.info("Measuring the speed of %s.", entrant.name)
            measure_speed(
                SpeedPlan(
                    run=entrant.run,
                    model=self._served.model,
                    address=self._address,
                    contexts=DEFAULT_CONTEXTS[:1],
                    repetitions=_SPEED_SAMPLES,
                    silence_s=runs.silence_s,
                    hardware=runs.labels.hardware,
                )
            )

    def _drift(self, baseline: Entrant) -> None:
        plan, run = self._plan.drift, self._entrant.run
        served = (self._address, self._served.model, self._plan.on_step)
        if plan is None:
            return
        if self._entrant is baseline:
            if not has_baseline(plan, run):
                record_baseline(plan, run, *served)
        elif has_baseline(plan, baseline.run) and stored_drift(plan, baseline.run, run) is None:
            measure_candidate(plan, baseline.run, run, *served)

    def _memory(self) -> Memory | None:
        if (server := self._served.server) is None:
            told = told_memory(self._address, self._served.model)
            return Memory(gpu_bytes=told[0], ram_bytes=told[1], source="server") if told else None
        if (found := read_memory(server.process.pid)) is None:
            return None
        return Memory(**found._asdict(), source="NVML" if found.gpu_bytes else "process")


@contextmanager
def visiting(plan: PickPlan, items: Items, launcher: Launcher, entrant: Entrant) -> Iterator[Visit]:
    load_s = min(LOAD_S, (plan.runs.deadline or inf) - time.monotonic())
    candidate = entrant.candidate
    with launcher.serve(
        candidate, context=plan.context, slots=plan.runs.concurrency, load_s=load_s
    ) as served:
        try:
            yield Visit(plan, items, entrant, served)
        except BenchError:
            served.check()  # The end of a dead server's log says more than the broken request.
            raise
        finally:
            # The next model needs the room. One that the user had loaded is theirs to keep.
            if not entrant.was_loaded:
                unload(resolve_addresses([served.base_url])[0], served.model)
