"""`results/<suite>/<name>.pick.json`: what `bench pick` decided. It holds no folder, host, key or log."""

from enum import StrEnum
from pathlib import Path
from typing import Literal

from pydantic import AwareDatetime

from bench.core.enums import Profile
from bench.core.errors import InputError
from bench.store.records import Memory, Record
from bench.store.run import read_record

SUFFIX = ".pick.json"


class Standing(StrEnum):
    """A candidate's verdict."""

    WITHIN = "within"
    """Shown to lose less than the margin."""
    WORSE = "worse"
    """Shown to lose more than the margin."""
    UNDECIDED = "undecided"
    NOT_NEEDED = "not_needed"
    """Not tested: another is preferred to it, or it takes too much memory."""
    FAILED = "failed"


class Preference(StrEnum):
    SIZE = "size"
    SPEED = "speed"
    MEMORY = "memory"
    ORDER = "order"


class Loss(Record):
    """The baseline's score minus the candidate's, in points. In a pick, the bounds allow for the looks."""

    difference: float
    low: float
    high: float


class Drift(Record):
    """How far the candidate's probabilities for the next token are from the baseline's."""

    kl: float
    stderr: float | None
    same_top_token: float
    method: str


class Entry(Record):
    name: str
    run: str | None = None
    """The stored run with its replies or its speed."""
    verdict: Standing | None = None
    """Empty for the baseline."""
    reason: str = ""
    """A sentence on why it is undecided, was not needed or failed."""
    loss: Loss | None = None
    items: int = 0
    """Those that the verdict rests on."""
    failed_items: int = 0
    """Of those, the ones that either run has no verdict on. They count against whatever is to be shown."""
    more_items: int | None = None
    """Where it is undecided: about how many further items would settle it."""
    lost_categories: dict[str, Loss] = {}
    """Those in which it is clearly behind, by more than the margin."""
    size_bytes: int | None = None
    quantisation: str | None = None
    memory: Memory | None = None
    context_size: int | None = None
    tokens_per_s: float | None = None
    """The median speed of generation for one request with a short prompt."""
    tokens_per_item: float | None = None
    seconds_per_item: float | None = None
    """Like the tokens, a mean over the tasks by their weights."""
    drift: Drift | None = None
    flags: str | None = None
    """The program and flags that bench served it with."""


class Pick(Record):
    format: Literal[1] = 1
    name: str
    suite: str
    profile: Profile
    date: AwareDatetime
    baseline: str
    margin: float
    by: Preference
    pick: str
    """The baseline, if no candidate is within the margin."""
    summary: str
    notes: list[str] = []
    complete: bool
    """Not so after a budget's end, an interruption, or a failure that leaves the question open."""
    planned: int
    """The most items that a candidate could have been asked."""
    hardware: str | None = None
    command: str
    reference: Entry
    """The baseline's own figures."""
    candidates: list[Entry]
    """In the order of preference."""


def pick_path(results: Path, suite: str, name: str) -> Path:
    return results / suite / f"{name}{SUFFIX}"


def list_picks(results: Path, suite: str) -> list[Path]:
    return sorted(path for path in (results / suite).glob(f"*{SUFFIX}") if path.is_file())


def read_pick(path: Path) -> Pick:
    if (pick := read_record(path, Pick)) is None:
        raise InputError(f"There is no file {path}.", "`bench pick` makes it.")
    pick.name = path.name.removesuffix(SUFFIX)  # Renaming the file renames the pick.
    return pick
