"""What goes to a model and what comes back, in the form that every part of the project shares."""

from enum import StrEnum
from typing import Literal

from pydantic import BaseModel, JsonValue
from typing_extensions import TypedDict


class Message(TypedDict):
    role: Literal["system", "user", "assistant"]
    content: str


class Settings(BaseModel, frozen=True):
    """The request settings that can move a score."""

    temperature: float = 0.0
    seed: int = 1234
    max_tokens: int = 16384
    """The most output tokens; a request gets fewer where the server's context leaves fewer."""
    extra_body: dict[str, JsonValue] = {}


class Finish(StrEnum):
    """Why a reply ended."""

    STOP = "stop"
    """The model ended it."""
    LENGTH = "length"
    """The token limit or the context ended it."""
    LOOP = "loop"
    """The stream was cut while the model repeated itself."""


class Reply(BaseModel, frozen=True):
    """One complete reply. Token counts are the server's own, and empty where it gave none."""

    content: str
    reasoning: str = ""
    """Thinking that arrived in a field of its own. Thinking in tags stays in `content`."""
    finish: Finish = Finish.STOP
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    seconds: float | None = None

    @property
    def truncated(self) -> bool:
        return self.finish is not Finish.STOP
