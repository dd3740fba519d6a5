"""Closed sets of values that the command line offers. Kept free of heavy imports for `bench --help`."""

from enum import StrEnum


class Profile(StrEnum):
    QUICK = "quick"
    FULL = "full"


class Route(StrEnum):
    DIRECT = "direct"
    HUB = "hub"


class Outcome(StrEnum):
    CORRECT = "correct"
    WRONG = "wrong"
    NO_ANSWER = "no_answer"
    """Scored as wrong, counted apart."""
    FAILED = "failed"
    """The server or the sandbox failed. Never scored: the task's score stays empty."""


class Thinking(StrEnum):
    ON = "on"
    OFF = "off"
    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"


class Redo(StrEnum):
    """Which stored replies `--redo` asks for again."""

    NO_ANSWER = "no_answer"
    TRUNCATED = "truncated"
    WRONG = "wrong"
    ALL = "all"


class ThinkingStyle(StrEnum):
    """How a model's thinking arrives from one source of replies."""

    NONE = "none"
    TAGS = "tags"
    TEMPLATE = "template"
    """The chat template opens the thinking, so a reply holds only the closing tag."""
    FIELD = "field"
