"""The items of a pick in their fixed order, and a run's marks on them."""

from collections.abc import Callable, Sequence

import numpy as np

from bench.analysis.scores import suite_weights
from bench.core.enums import Outcome, Profile
from bench.pick.decision import Marks, Trial
from bench.pick.design import Design
from bench.runner.plan import Plan
from bench.runner.state import RunState, TaskState
from bench.store.replies import Attempt
from bench.store.run import Run
from bench.store.scores import overall_shares
from bench.tasks.prepared import LoadedTask

OutcomeOf = Callable[[str, Attempt], Outcome | None]
"""Is given a task's name, and returns None for an attempt that has no verdict yet."""


class Items:
    def __init__(self, plan: Plan, loaded: Sequence[LoadedTask], margin: float, candidates: int) -> None:
        self.loaded = {each.spec.name: each for each in loaded}
        self.repeats = max(task.repeats for task in plan.tasks)
        limits = {task.spec.name: task.limit for task in plan.tasks}
        quick, full = (
            {name: each.size(profile, limits[name]) for name, each in self.loaded.items()}
            for profile in (Profile.QUICK, Profile.FULL)
        )
        self.weights = suite_weights(plan.suite)
        self.design = design = Design(overall_shares(self.weights), quick, full, candidates)
        planned = design.quick_items if plan.profile is Profile.QUICK else len(design.order)
        samples = {
            name: [(item.id, item.cluster) for item in each.sample(plan.profile, limits[name])]
            for name, each in self.loaded.items()
        }
        rows = [(task, *samples[task][place]) for task, place in design.order[:planned]]
        self.order = [(task, item_id) for task, item_id, _ in rows]
        self.trial = Trial(design, margin, planned, (cluster or (task, id) for task, id, cluster in rows))

    def stored_marks(self, run: Run) -> Marks:
        outcomes = {
            (task, verdict.attempt): verdict.outcome
            # A failure in one profile's file may have been mended since in the other's.
            for is_failed in (True, False)
            for scores in run.all_scores().values()
            for task, verdicts in scores.verdicts.items()
            for verdict in verdicts
            if (verdict.outcome is Outcome.FAILED) == is_failed
        }
        return (
            Tally(self, lambda task, attempt: outcomes.get((task, attempt))).advance(len(self.order)).marks()
        )


class Tally:
    """Takes in the items in their order, as far as all of an item's attempts have a verdict."""

    def __init__(self, items: Items, outcome_of: OutcomeOf) -> None:
        self._items, self._outcome_of = items, outcome_of
        self._least: list[float] = []
        self._most: list[float] = []

    def __len__(self) -> int:
        return len(self._least)

    def advance(self, count: int) -> "Tally":
        repeats = self._items.repeats
        while len(self) < count:
            task, item_id = self._items.order[len(self)]
            outcomes = [self._outcome_of(task, Attempt(item_id, repeat)) for repeat in range(repeats)]
            if None in outcomes:
                break
            self._least.append(outcomes.count(Outcome.CORRECT) / repeats)
            self._most.append(self._least[-1] + outcomes.count(Outcome.FAILED) / repeats)
        return self

    def marks(self) -> Marks:
        return Marks(np.array(self._least), np.array(self._most))


class Guide:
    """The stopper of a pick's runs. It asks for the first `count` items, or until a look is final."""

    def __init__(self, items: Items, count: int, base: Marks | None, state: RunState) -> None:
        """`base` is empty for the baseline itself."""
        self._items, self._count, self._base, self._state = items, count, base, state
        self.order = [
            (state.tasks[task], Attempt(item_id, repeat))
            for task, item_id in items.order[:count]
            for repeat in range(items.repeats)
        ]
        self.start_again()

    def start_again(self) -> None:
        self._tally = Tally(self._items, self._outcome)
        self._stops = [look.items for look in self._items.trial.looks if look.items < self._count]
        self._stops.append(self._count)
        self._is_decided = False

    def is_decided(self) -> bool:
        while not self._is_decided and len(self._tally.advance(self._stops[0])) == self._stops[0]:
            self._is_decided = self._stops.pop(0) == self._count or (
                self._base is not None and self._items.trial.decide(self._base, self._tally.marks()).is_final
            )
        return self._is_decided

    def taken(self, task: TaskState) -> set[str]:
        return {item_id for name, item_id in self._items.order[: len(self._tally)] if name == task.name}

    def record(self) -> None:
        """A pick keeps its decisions in a file of its own."""

    def _outcome(self, task: str, attempt: Attempt) -> Outcome | None:
        verdict = self._state.verdict(self._state.tasks[task], attempt)
        return verdict.outcome if verdict else None
