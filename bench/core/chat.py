"""What goes to a model and what comes back, in the form that every part of the project shares."""

import json
from enum import StrEnum
from operator import not_
from typing import Any, Literal, NotRequired

from pydantic import BaseModel, Field, JsonValue
from typing_extensions import TypedDict

from bench.core.enums import Thinking

SAMPLING = ("temperature", "top_p", "top_k", "min_p", "presence_penalty")
"""The settings that shape the choice of each token. `--sampling server` sends none of them."""


class ToolCall(BaseModel, frozen=True):
    id: str = ""
    name: str
    arguments: str
    """As the model wrote them. They should be a JSON object, but need not be."""

    @property
    def values(self) -> dict[str, Any] | None:
        """The arguments by name, or None if they are no JSON object."""
        try:
            values = json.loads(self.arguments)
            # Python also reads NaN, 1e999 and half a surrogate pair, which servers refuse to take back.
            json.dumps(values, allow_nan=False, ensure_ascii=False).encode()
        except (ValueError, RecursionError):
            return None
        return values if isinstance(values, dict) else None


class Fault(StrEnum):
    """Something amiss in the form of a reply, which the server's template or parser may have caused."""

    MARKUP = "markup"
    """A tool call was left in the text or the thinking."""
    ARGUMENTS = "arguments"
    """A call's arguments are no JSON object."""
    PARSER = "parser"
    """The server reported that it could not parse what the model wrote."""
    THINKING = "thinking"
    """Thinking leaked into the text after a tool's result."""
    SCHEMA = "schema"
    """The reply breaks the request's `response_format`."""


class Message(TypedDict):
    """The client puts the optional keys into the form that its server expects."""

    role: Literal["system", "user", "assistant", "tool"]
    content: str
    reasoning: NotRequired[str]
    """The thinking behind an assistant's message."""
    tool_calls: NotRequired[list[ToolCall]]
    tool_call_id: NotRequired[str]
    """The call that a tool's message answers."""


class Settings(BaseModel, frozen=True):
    """The request settings that can move a score. One that is None is not sent."""

    temperature: float | None = 0.0
    """None with `--sampling server`."""
    seed: int | None = 1234
    max_tokens: int = 16384
    """The most output tokens; a request gets fewer where the server's context leaves fewer."""
    extra_body: dict[str, JsonValue] = {}
    system: str | None = None
    """It goes before a task's own system text."""
    top_p: float | None = None
    top_k: int | None = None
    min_p: float | None = None
    presence_penalty: float | None = None
    thinking: Thinking | None = None
    cut_loops: bool = False
    """End a reply that repeats one passage exactly. It is off in runs that were stored without this key."""

    @property
    def server_samples(self) -> bool:
        """Whether the sampling is left to the server, as with `--sampling server`."""
        return self.temperature is None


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
    tool_calls: list[ToolCall] = Field(default=[], exclude_if=not_)
    finish: Finish = Finish.STOP
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    cached_tokens: int | None = None
    """The part of the prompt that the server did not have to read again."""
    seconds: float | None = None
    tokens_saved: int | None = None
    """Set where `bench` itself cut a loop: the output tokens that the limit would still have allowed."""
    parser_failed: bool = Field(default=False, exclude_if=not_)
    """The server could not parse what the model wrote, so this is the text that arrived before its error."""

    @property
    def truncated(self) -> bool:
        return self.finish is not Finish.STOP
