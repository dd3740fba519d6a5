"""The JSON files of a stored run. Scores and errors are in points, 0 to 100."""

from datetime import UTC, datetime
from typing import Annotated, Literal, Self

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, model_validator

from bench.core.chat import Settings
from bench.core.enums import Outcome, Profile
from bench.datasets.fetch import DataFile
from bench.server.info import ServerInfo
from bench.store.replies import TokenLimits

Points = Annotated[float, Field(ge=0, le=100)]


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


class RunInfo(Record):
    """`run.json`: everything that can move a score."""

    format: Literal[1] = 1
    name: str
    model: str
    suite: str
    fingerprint: str
    created: AwareDatetime
    settings: Settings | None = None
    """Empty where all replies were imported."""
    server: ServerInfo | None = None
    base_urls: list[str] = []
    """Without credentials, but host names may be private."""
    concurrency: int | None = None
    dropped_fields: list[str] = []
    """Optional request fields that the server rejected."""
    redo_under: TokenLimits | None = None
    """Set by `--redo-truncated`: a reply that lower limits truncated is asked for again."""
    environment: Environment
    data: dict[str, list[DataFile]] = {}
    """By task."""
    graders: dict[str, dict[str, str]] = {}
    """By task: library versions, the kind of sandbox."""
    imported: dict[str, str] = {}
    """By task, where its replies came from: `file` or `lm-eval`."""
    hardware: str | None = None
    """The server's hardware, in the user's words."""
    training_cutoff: Annotated[str, Field(pattern=r"^\d{4}-(0[1-9]|1[0-2])$")] | None = None
    note: str | None = None


class ItemVerdict(Record):
    """One item's verdict. It holds no question text."""

    id: str
    outcome: Outcome
    truncated: bool = False
    extracted: str | None = None
    reason: str = ""
    cluster: str | None = None
    groups: dict[str, str] = {}


class Estimate(Record):
    """A score with its standard error and 95% interval; the last three need two items or more."""

    score: Points
    stderr: float | None
    low: Points | None
    high: Points | None


class TaskScore(Record):
    score: Points | None
    """Empty while an item is failed or pending."""
    stderr: float | None
    low: Points | None
    high: Points | None
    n: int
    correct: int
    no_answer: int
    truncated: int
    failed: int
    pending: int = 0
    """Items with no verdict yet."""
    ceiling: Points | None = None
    """The score if every item that was truncated or had no answer were right."""
    total: int
    """Items that the task has in profile full."""
    limit: int | None = None
    data: str
    """A hash of all the task's prompts. Two runs can be paired where it is the same."""
    prompt_tokens: int = 0
    completion_tokens: int = 0
    seconds: float = 0
    """The requests' durations, added up."""
    caveats: list[str] = []
    warnings: list[str] = []


class EarlyStop(Record):
    """Where `--against` ended a run, and the gap that it had established: this run minus the other."""

    against: str
    only: list[str] = []
    """The tasks that it is about, where those are not all."""
    pairs: str
    """A hash of both runs' verdicts on the items taken. It holds for no other pairing."""
    items: int
    planned: int
    difference: float
    """Tends to overstate the gap, as every estimate at an early stop does."""
    low: float
    high: float
    """With `low`, a 95% confidence sequence, which holds however often it was looked at."""
    p: float


class Scores(Record):
    """`quick.json` and `full.json`."""

    format: Literal[1] = 1
    name: str
    model: str
    suite: str
    fingerprint: str
    profile: Profile
    date: AwareDatetime
    """When the verdicts last changed."""
    caveats: list[str]
    """Why the run cannot be ranked."""
    warnings: list[str] = []
    """What a reader should know beside the score, such as many truncated replies."""
    stopped_early: bool = False
    early_stop: EarlyStop | None = None
    overall: Estimate | None
    categories: dict[str, Estimate | None]
    tasks: dict[str, TaskScore]
    """Only tasks that were run."""
    weights: dict[str, dict[str, float]]
    """The suite's weights, by category and task."""
    verdicts: dict[str, list[ItemVerdict]]

    @model_validator(mode="after")
    def _adds_up(self) -> Self:
        """A file that was cut, edited or badly merged must not pass for a result."""
        if self.tasks.keys() != self.verdicts.keys():
            raise ValueError("its tasks and its verdicts differ")
        if not self.weights or not all(tasks and min(tasks.values()) > 0 for tasks in self.weights.values()):
            raise ValueError("its weights are missing")
        if unknown := set(self.tasks).difference(*self.weights.values()):
            raise ValueError(f"{min(unknown)} has no weight")
        for name, task in self.tasks.items():
            right = sum(verdict.outcome is Outcome.CORRECT for verdict in self.verdicts[name])
            counted = (len({verdict.id for verdict in self.verdicts[name]}) + task.pending, right)
            scored = task.score is None or abs(task.score * task.n - 100 * right) < 1e-6 * task.n
            if counted != (task.n, task.correct) or not scored:
                raise ValueError(f"the score of {name} does not follow from its verdicts")
        return self

    @property
    def complete(self) -> bool:
        """Whether no item is failed or pending."""
        return not any(task.failed or task.pending for task in self.tasks.values())
