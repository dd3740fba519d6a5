"""Going through the candidates in the order of preference, and loading each as seldom as possible."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from math import inf

from bench.core.errors import BenchError
from bench.launch.serving import Launcher
from bench.pick.decision import Decision, Marks
from bench.pick.entrant import Entrant
from bench.pick.figures import entry_of
from bench.pick.items import Items
from bench.pick.plan import PickPlan
from bench.pick.preference import in_order, too_large
from bench.pick.table import loss_range
from bench.pick.visit import Visit, visiting
from bench.store.picks import Entry, Preference, Standing

log = logging.getLogger("bench")

_BASELINE_SHARE = 0.4
"""Of what is left of a budget. Its replies are worth nothing without the candidates' to the same items."""
_LEAST_TURN_S = 2
_LEAST_GROWTH = 1.5
"""In profile full, the baseline goes on by at least this factor each time that it is loaded again."""


class Procedure:
    def __init__(
        self, plan: PickPlan, items: Items, launcher: Launcher, baseline: Entrant, others: Sequence[Entrant]
    ) -> None:
        self.baseline, self.order = baseline, list(others)
        self.by = plan.by
        self.skipped: dict[Entrant, str] = {}
        """Why a candidate was not tested."""
        self.chosen: Entrant | None = None
        self._plan, self._items, self._launcher = plan, items, launcher
        self._trial = items.trial
        self.base = items.stored_marks(baseline.run)

    @property
    def is_out_of_time(self) -> bool:
        return (self._plan.runs.deadline or inf) - time.monotonic() < _LEAST_TURN_S

    def entry(self, entrant: Entrant) -> Entry:
        return entry_of(self._plan, self._items.design.shares, entrant, self.baseline)

    def marks(self, entrant: Entrant) -> Marks:
        marks = self._items.stored_marks(entrant.run)
        return marks if entrant.is_confirmed else Marks(marks.least[:0], marks.most[:0])

    def decide(self, entrant: Entrant) -> Decision:
        return self._trial.decide(self.base, self.marks(entrant))

    def work(self) -> None:
        reach = self._items.design.quick_items
        needs_survey = self.by in (Preference.SPEED, Preference.MEMORY)
        if not needs_survey:
            self._rank()
        self._ask_baseline(reach, retry=True)
        if needs_survey:
            self._survey()
            self._rank()
        while waiting := self._go_through():
            before = self.base.items
            self._ask_baseline(reach := self._next_reach(waiting, reach))
            if self.base.items == before:
                break

    def _rank(self) -> None:
        entries = {entrant: self.entry(entrant) for entrant in (self.baseline, *self.order)}
        self.by, self.order, self.skipped = in_order(self.by, self.baseline, entries)
        log.info("The order of preference is: %s.", ", ".join(entrant.name for entrant in self.order))

    def _ask_baseline(self, count: int, *, retry: bool = False) -> None:
        base, entrant = self.base, self.baseline
        has_failures = retry and bool((base.least < base.most).any())
        is_done = (
            base.items >= count and entrant.is_confirmed and not (has_failures or self._is_unranked(entrant))
        )
        if not (is_done or self.is_out_of_time):
            with visiting(self._plan, self._items, self._launcher, entrant) as visit:
                visit.measure(entrant)
                now, deadline = time.monotonic(), self._plan.runs.deadline
                visit.ask(max(count, base.items), None, deadline and now + _BASELINE_SHARE * (deadline - now))
        self.base = self.marks(entrant)

    def _is_unranked(self, entrant: Entrant) -> bool:
        """Whether it lacks the figure that the order of preference goes by."""
        entry = self.entry(entrant)
        if self.by is Preference.SPEED:
            return not (entry.tokens_per_s or entry.seconds_per_item)
        return self.by is Preference.MEMORY and entry.run is None

    def _survey(self) -> None:
        """Speed and memory show only once a model runs, so each is loaded for the first look."""
        for entrant in self.order:
            if self._is_unranked(entrant) and not (self._excess(entrant) or self.is_out_of_time):
                with self._turn(entrant) as visit:
                    if visit:
                        visit.measure(self.baseline)
                        visit.ask(self._trial.looks[0].items, None, self._plan.runs.deadline)

    def _go_through(self) -> Entrant | None:
        """Returns the first candidate that needs more of the baseline's replies, if there is one."""
        waiting, self.chosen = None, None
        for entrant in self.order:
            if entrant in self.skipped:
                continue
            if self._needs_replies(entrant) and not (entrant.failure or self._excess(entrant)):
                self._test(entrant)
            if excess := self._excess(entrant):
                self.skipped[entrant] = excess
                continue
            decision = self.decide(entrant)
            if decision.verdict is Standing.WITHIN:
                self.chosen = entrant
                break
            if not (decision.is_final or entrant.failure):
                waiting = waiting or entrant
                # Under a budget the rest get their turn, since it may be the only one.
                if self._plan.runs.deadline is None:
                    break
        return None if self.is_out_of_time else waiting

    def _needs_replies(self, entrant: Entrant) -> bool:
        look, marks = self._items.design.look_at(self.base.items), self.marks(entrant)
        if look is None or self.is_out_of_time:
            return False
        decision = self._trial.decide(self.base, marks)
        if decision.verdict is not Standing.UNDECIDED:
            return False
        has_failures = not entrant.was_asked and bool((marks.least < marks.most).any())
        return has_failures or (not decision.is_final and marks.items < look.items)

    def _test(self, entrant: Entrant) -> None:
        plan, look = self._plan, self._items.design.look_at(self.base.items)
        assert look
        with self._turn(entrant) as visit:
            if visit is None:
                return
            if plan.max_memory and self.entry(entrant).memory is None:
                visit.ask(self._trial.looks[0].items, None, plan.runs.deadline)
            if not self._excess(entrant):
                visit.measure(self.baseline)
                visit.ask(look.items, self.base, plan.runs.deadline)
                self._tell(entrant)

    def _tell(self, entrant: Entrant) -> None:
        if look := (decision := self.decide(entrant)).look:
            loss = self._trial.loss(self.base, self.marks(entrant), look)
            log.info(
                "%s after %s items: %s, with a loss of %s points.",
                *(entrant.name, f"{look.items:,}", decision.verdict, loss_range(loss)),
            )

    def _excess(self, entrant: Entrant) -> str | None:
        return too_large(self.entry(entrant), self._plan.max_memory) if self._plan.max_memory else None

    def _next_reach(self, waiting: Entrant, reach: int) -> int:
        if self.base.items < reach:
            return reach
        look, design = self.decide(waiting).look, self._items.design
        worth = self._trial.worth_needed(self.base, self.marks(waiting), look) if look else None
        wanted = max(_LEAST_GROWTH * self.base.items, (design.items_for(worth) or 0) if worth else 0)
        return next((each.items for each in self._trial.looks if each.items >= wanted), self._trial.planned)

    @contextmanager
    def _turn(self, entrant: Entrant) -> Iterator[Visit | None]:
        """A candidate's failure is recorded, and the others go on. One that does not load yields None."""
        has_loaded = False
        try:
            with visiting(self._plan, self._items, self._launcher, entrant) as visit:
                has_loaded = True
                yield visit
        except BenchError as error:
            if not self.is_out_of_time:
                entrant.failure = error.cause
                log.warning("%s is left out. %s", entrant.name, error)
            if not has_loaded:
                yield None
