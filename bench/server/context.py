"""Whether prompts and replies fit a server's context. Pure functions; no tokenizer is at hand."""

import re
from collections.abc import Iterable, Sequence

from bench.chat import Message, Settings
from bench.server.info import ServerInfo
from bench.server.software import remedies

_TEMPLATE_TOKENS = 30
_PIECES = re.compile(r"[A-Za-z]{1,8}|\n+| {2,}|\S")
_LONGEST_CANDIDATES = 20


def fewest_tokens(messages: Sequence[Message]) -> int:
    """A count that the prompt's tokens do not fall below: tokenizers do not join words."""
    return sum(len(message["content"].split()) for message in messages)


def estimate_tokens(messages: Sequence[Message]) -> int:
    """About how many tokens the prompt has."""
    return _TEMPLATE_TOKENS + sum(len(_PIECES.findall(message["content"])) for message in messages)


def longest_prompt_tokens(prompts: Iterable[Sequence[Message]]) -> int:
    by_length = sorted(prompts, key=lambda messages: sum(len(message["content"]) for message in messages))
    return max(map(estimate_tokens, by_length[-_LONGEST_CANDIDATES:]), default=0)


def context_findings(info: ServerInfo, prompts: Iterable[Sequence[Message]], settings: Settings) -> list[str]:
    """Warnings where the context cannot hold the longest prompt, or leaves far fewer than `max_tokens`."""
    longest = longest_prompt_tokens(prompts)
    if not info.context_size or not longest:
        return []
    left = info.context_size - longest
    remedy = remedies(info.software).for_context(longest + settings.max_tokens)
    if left <= 0:
        return [
            f"The longest prompt has about {longest:,} tokens, but the server's context holds "
            f"{info.context_size:,}. Items that do not fit will fail. {remedy}"
        ]
    if left < settings.max_tokens / 2:
        return [
            f"The server's context of {info.context_size:,} tokens leaves about {left:,} for the reply to "
            f"the longest prompt, not {settings.max_tokens:,}. Long replies will be truncated. {remedy}"
        ]
    return []
