"""Whether prompts and replies fit a server's context. Pure functions; no tokenizer is at hand."""

import heapq
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, Self

from bench.core.chat import Message, Settings
from bench.server.backends import remedies
from bench.server.info import ServerInfo
from bench.server.messages import with_system
from bench.server.wire import Json

_TEMPLATE_TOKENS = 30
_PIECES = re.compile(r"[A-Za-z]{1,8}|\n+| {2,}|\S")
_LONGEST_CANDIDATES = 20


class Shortage(NamedTuple):
    cause: str
    remedy: str
    prompts_fit: bool


class Prompt(NamedTuple):
    messages: Sequence[Message]
    fewest: int
    estimate: int
    """Both in tokens."""

    @classmethod
    def of(cls, body: Json) -> Self:
        messages = body["messages"]
        return cls(messages, fewest_tokens(messages), estimate_tokens(with_tools(messages, body)))


def fewest_tokens(messages: Sequence[Message]) -> int:
    """A count that the prompt's tokens do not fall below: tokenizers do not join words."""
    return sum(len(message["content"].split()) for message in messages)


def with_tools(messages: Sequence[Message], fields: Mapping[str, object]) -> Sequence[Message]:
    """The prompt as it is to be sized: a template writes the request's `tools` into the system text."""
    tools = fields.get("tools")
    return with_system(messages, json.dumps(tools, ensure_ascii=False)) if tools else messages


def estimate_tokens(messages: Sequence[Message]) -> int:
    """About how many tokens the prompt has."""
    texts = []
    for message in messages:
        texts += [message["content"], message.get("reasoning", "")]
        texts += [f"{call.name} {call.arguments}" for call in message.get("tool_calls", ())]
    return _TEMPLATE_TOKENS + sum(len(_PIECES.findall(text)) for text in texts)


def longest_prompt(prompts: Iterable[Sequence[Message]]) -> Sequence[Message]:
    candidates = heapq.nlargest(
        _LONGEST_CANDIDATES,
        prompts,
        key=lambda messages: sum(len(message["content"]) for message in messages),
    )
    return max(candidates, key=estimate_tokens, default=[])


def shortage(info: ServerInfo, prompt_tokens: int, max_tokens: int) -> Shortage | None:
    """What is wrong with the context for a longest prompt of about `prompt_tokens`, if anything."""
    if not info.context_size:
        return None
    left = info.context_size - prompt_tokens
    if left <= 0:
        cause = (
            f"The longest prompt has about {prompt_tokens:,} tokens, but the server's context holds "
            f"{info.context_size:,}. Items that do not fit will fail."
        )
    elif left < max_tokens / 2:
        cause = (
            f"The server's context of {info.context_size:,} tokens leaves about {left:,} for the reply to "
            f"the longest prompt, not {max_tokens:,}. Long replies will be truncated."
        )
    else:
        return None
    return Shortage(cause, remedies(info.software).for_context(prompt_tokens + max_tokens), left > 0)


def context_findings(info: ServerInfo, prompts: Iterable[Sequence[Message]], settings: Settings) -> list[str]:
    """Warnings where the context cannot hold the longest prompt, or leaves far fewer than `max_tokens`."""
    prompt = longest_prompt(prompts) if info.context_size else []
    tokens = estimate_tokens(with_system(prompt, settings.system))
    found = shortage(info, tokens, settings.max_tokens) if prompt else None
    return [f"{found.cause} {found.remedy}"] if found else []
