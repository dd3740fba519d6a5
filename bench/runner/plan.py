"""What a user asks `run` to do."""

from dataclasses import dataclass, field

from bench.core.chat import Settings
from bench.core.enums import Profile
from bench.server.address import Address
from bench.server.client import DEFAULT_SILENCE_S
from bench.store.run import Run
from bench.suite.model import Suite, TaskSpec


@dataclass(frozen=True)
class Labels:
    """What the user says about a run. None leaves what is stored."""

    hardware: str | None = None
    training_cutoff: str | None = None
    note: str | None = None


@dataclass(frozen=True)
class Plan:
    folder: Run
    model: str
    addresses: list[Address]
    suite: Suite
    tasks: list[TaskSpec]
    profile: Profile = Profile.QUICK
    limit: int | None = None
    settings: Settings = field(default_factory=Settings)
    labels: Labels = field(default_factory=Labels)
    concurrency: int | None = None
    """For each server; by default its slots."""
    against: Run | None = None
    redo_truncated: bool = False
    silence_s: float = DEFAULT_SILENCE_S
    patience_s: float = 120
    """How long to wait for a server that is down."""
