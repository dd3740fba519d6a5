"""`run.json`: what a run was made with."""

import shlex
from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field

from bench.core.chat import Settings
from bench.core.enums import ThinkingStyle
from bench.core.sizes import size
from bench.datasets.fetch import DataFile
from bench.server.info import ServerInfo
from bench.store.replies import TokenLimits

MONTH = r"^[0-9]{4}-(0[1-9]|1[0-2])$"


def now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)


class Record(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class Environment(Record):
    """The machine that ran `bench`, which need not be the one that served the model."""

    bench: str
    python: str
    platform: str
    runtime: str
    """`container` or `native`."""
    base_image: str | None = None


class Launch(Record):
    """How bench started the server. It holds no folder, port or key."""

    command: list[str]
    """The program and the flags that the user chose."""
    env: dict[str, str] = {}
    """A setup's variables, and those that llama.cpp reads as flags."""
    command_id: str | None = None
    """A hash of the command and its variables, with their folders."""
    size_bytes: int | None = None
    file_id: str | None = None
    """A hash of blocks from all over the model's files."""

    @property
    def shown(self) -> str:
        return shlex.join([*(f"{name}={value}" for name, value in self.env.items()), *self.command])

    @property
    def has_flags(self) -> bool:
        """Whether the program was given any flag or variable."""
        return bool(self.command[1:] or self.env)


class Memory(Record):
    """What the server held after it had answered requests. It is measured, never estimated."""

    gpu_bytes: int | None = None
    ram_bytes: int | None = None
    source: Literal["NVML", "process", "server"]

    @property
    def decisive_bytes(self) -> int:
        """What has to fit. Beside a GPU's figure, a process's RAM is mostly the mapped file of the model."""
        if self.source == "NVML":
            return self.gpu_bytes or 0
        return (self.gpu_bytes or 0) + (self.ram_bytes or 0)

    @property
    def shown(self) -> str:
        if self.source == "server" and self.gpu_bytes and self.ram_bytes:
            return f"{size(self.gpu_bytes)} GPU + {size(self.ram_bytes)} RAM"
        return f"{size(self.decisive_bytes)} {'GPU' if self.gpu_bytes else 'RAM'}"


class RunInfo(Record):
    """Everything that can move a score."""

    format: Literal[1] = 1
    name: str
    model: str
    suite: str
    fingerprint: str
    created: AwareDatetime
    settings: Settings | None = None
    """Empty where all replies were imported."""
    server: ServerInfo | None = None
    answered_as: list[str] = []
    """The model's names in the replies, without folders."""
    launch: Launch | None = None
    """Empty where the user started the server."""
    memory: Memory | None = None
    base_urls: list[str] = []
    """Without credentials, but host names may be private."""
    concurrency: int | None = None
    dropped_fields: list[str] = []
    """Optional request fields that the server rejected."""
    system_in_user: bool = False
    """The model's template has no system role, so system text went into the user's message."""
    redo_under: TokenLimits | None = None
    """Set by `--redo-truncated`: a reply that lower limits truncated is asked for again."""
    left_out: list[str] = []
    """The lengths of the suite `context` that were wanted, but lie past the server's context."""
    environment: Environment
    data: dict[str, list[DataFile]] = {}
    """By task."""
    graders: dict[str, dict[str, str]] = {}
    """By task: library versions, the kind of sandbox."""
    imported: dict[str, str] = {}
    """By task, where its replies came from: `file` or `lm-eval`."""
    thinking: dict[str, ThinkingStyle] = {}
    """By source of replies: `server`, or an import such as `file:ifeval`."""
    hardware: str | None = None
    """The server's hardware, in the user's words."""
    training_cutoff: Annotated[str, Field(pattern=MONTH)] | None = None
    note: str | None = None

    @property
    def size_bytes(self) -> int | None:
        """Of the model's files, or else what the server tells."""
        return (self.launch.size_bytes if self.launch else None) or (
            self.server.size_bytes if self.server else None
        )

    @property
    def quantisation(self) -> str | None:
        return self.server.quantisation if self.server else None
