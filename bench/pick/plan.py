"""What a user asks `pick` to do."""

from collections.abc import Callable
from dataclasses import dataclass

from bench.datasets import Progress
from bench.drift.plan import DriftPlan
from bench.drift.steps import OnStep
from bench.runner.plan import Plan
from bench.runner.progress import Status
from bench.store.picks import Preference


@dataclass(frozen=True, kw_only=True)
class PickPlan:
    name: str
    runs: Plan
    """What all of its runs share. Each candidate puts in its own run, model, server and settings."""
    margin: float
    by: Preference
    max_memory: int | None
    context: int
    """For the servers that bench starts."""
    drift: DriftPlan | None
    command: str
    on_download: Progress | None = None
    on_status: Callable[[Status], None] | None = None
    on_step: OnStep | None = None
