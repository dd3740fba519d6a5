"""What a user asks `run` to do."""

from dataclasses import dataclass, field

from bench.chat import Settings
from bench.options import Profile
from bench.runs.store import RunFolder
from bench.server.address import Address
from bench.server.client import DEFAULT_SILENCE_S
from bench.suite.model import Suite, TaskSpec


@dataclass(frozen=True)
class Labels:
    """What the user says about a run. None leaves what is stored."""

    hardware: str | None = None
    training_cutoff: str | None = None
    note: str | None = None


@dataclass(frozen=True)
class Plan:
    folder: RunFolder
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
    against: RunFolder | None = None
    redo_truncated: bool = False
    silence_s: float = DEFAULT_SILENCE_S
    patience_s: float = 120
    """How long to wait for a server that is down."""
