"""What every task is made of: items, a way to load them, and a way to grade an answer."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Generic, TypeVar

from bench.core.chat import Message
from bench.core.enums import Outcome
from bench.suite.model import TaskSpec

Key = TypeVar("Key")


@dataclass(frozen=True, slots=True)
class Item(Generic[Key]):
    id: str
    messages: list[Message]
    key: Key
    """What grading needs. Items are cached as JSON, so: plain values, lists and `TypedDict`s."""
    stratum: str = ""
    """The sample keeps each stratum's share."""
    cluster: str | None = None
    """Shared by items that are not independent, even across tasks. By default `<task>:<id>`."""
    groups: dict[str, str] = field(default_factory=dict)
    """Labels to break a score down by, such as `subject`, `difficulty` or `month`."""


@dataclass(frozen=True, slots=True)
class Verdict:
    outcome: Outcome
    extracted: str | None = None
    """What was read as the answer."""
    reason: str = ""
    """A few words on why. They are published, so they never quote the question."""


class Task(ABC, Generic[Key]):
    """A task module defines one subclass, and names it `TASK`.

    Task modules are imported on the way to the first request, so they import heavy libraries where used.
    """

    cpu_seconds: ClassVar[float | None] = 20
    """Processor time for one verdict, after which the answer is wrong. None if `grade` limits itself."""

    def __init__(self, spec: TaskSpec, files: Mapping[str, Path]) -> None:
        self.spec = spec
        self.files = files
        """The checked local copy of each source file by its path in the suite file; for a zip with
        `members`, the folder that they were unpacked into. Empty when only `templates` is wanted."""

    @abstractmethod
    def templates(self) -> dict[str, str]:
        """The exact prompt templates by role or variant, for the fingerprint and the methodology page."""

    @abstractmethod
    def load(self) -> Iterator[Item[Key]]:
        """Every item, with its prompt."""

    @abstractmethod
    def grade(self, item: Item[Key], answer: str) -> Verdict:
        """Judge `answer`: the reply without its thinking, stripped, and never blank.

        Runs on the main thread of a worker process. Raise `BenchError` where the fault is not the model's.
        """

    def right_answer(self, item: Item[Key]) -> str | None:
        """The answer that a person would be shown as right, where there is a single one."""
        return None

    def check(self) -> dict[str, str]:
        """Refuse quickly, before any token is spent, if grading could not work.

        Returns what the run should record about the grader, such as library versions.
        """
        return {}

    def open(self) -> None:
        """Load what grading needs, once for each worker and outside the time limit."""

    def close(self) -> None:
        """Release what `open` took."""
