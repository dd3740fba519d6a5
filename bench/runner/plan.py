"""What a user asks `run` to do."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from bench.core.chat import Settings
from bench.core.defaults import DEFAULT_PATIENCE_S, DEFAULT_SILENCE_S
from bench.core.enums import Profile, Redo
from bench.core.errors import InputError
from bench.runner.state import RunState
from bench.runner.stopper import Stopper
from bench.server.address import Address
from bench.store.records import MONTH, Launch
from bench.store.run import Run
from bench.suite.model import Suite, TaskSpec

MOST_REPEATS = 100


@dataclass(frozen=True)
class Labels:
    """What the user says about a run. None leaves what is stored."""

    hardware: str | None = None
    training_cutoff: str | None = None
    note: str | None = None

    def __post_init__(self) -> None:
        if self.training_cutoff is not None and not re.fullmatch(MONTH, self.training_cutoff):
            raise InputError(
                f"--training-cutoff cannot be {self.training_cutoff[:40]!r}.",
                "Give a month as YYYY-MM, such as 2024-06.",
            )


@dataclass(frozen=True)
class TaskPlan:
    spec: TaskSpec
    limit: int | None = None
    repeats: int = 1


@dataclass(frozen=True, kw_only=True)
class Plan:
    run: Run
    model: str
    addresses: list[Address]
    suite: Suite
    tasks: Sequence[TaskPlan]
    profile: Profile = Profile.QUICK
    settings: Settings = field(default_factory=Settings)
    labels: Labels = field(default_factory=Labels)
    concurrency: int | None = None
    """For each server; by default its slots."""
    against: Run | None = None
    guide: Callable[[RunState], Stopper] | None = None
    """In place of `against`: it makes what orders the attempts and ends the run, as for a pick."""
    launch: Launch | None = None
    check_server: Callable[[], None] = lambda: None
    """Raises once a server that bench started has ended, so that the run does not wait for it."""
    redo: Sequence[Redo] = ()
    redo_truncated: bool = False
    deadline: float | None = None
    """When the command must have ended, by `time.monotonic()`."""
    silence_s: float = DEFAULT_SILENCE_S
    patience_s: float = DEFAULT_PATIENCE_S
    """How long to wait for a server that is down."""
