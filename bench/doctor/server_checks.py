"""Checks of the server and its model, made with a few short requests."""

import asyncio
import re
from collections.abc import Sequence
from contextlib import aclosing, suppress

from bench.core.chat import Finish, Message, Reply, Settings
from bench.doctor.findings import Finding, Status
from bench.graders.markers import END_OF_TURN
from bench.graders.thinking import split_reply, unknown_markers
from bench.server.backends import remedies
from bench.server.client import ChatClient
from bench.server.context import estimate_tokens, shortage
from bench.server.draft import Draft, finish_of
from bench.server.errors import ServerError, TooLongError

QUESTION = [Message(role="user", content="What is 17 + 25? Answer with the number.")]

_LONGER_QUESTION = [Message(role="user", content=f"Here is a small sum for you. {QUESTION[0]['content']}")]
_THINKING_TOKENS = 1024


def server_findings(client: ChatClient) -> list[Finding]:
    info = client.info
    software = " ".join(filter(None, (info.software, info.version))) or "An OpenAI-style server"
    slots = f", {info.slots} slot{'s' * (info.slots != 1)}" if info.slots else ""
    facts = ", ".join(filter(None, (info.model_file, info.quantisation)))
    model = f"{client.model} ({facts})." if facts else f"{client.model}."
    if not (info.weights or facts):
        model += " The server does not tell its weights, so a change of them would go unnoticed."
    return [
        Finding("server", Status.OK, f"{software} at {client.address.url}{slots}."),
        Finding("model", Status.OK, model),
    ]


async def check_reply(client: ChatClient, settings: Settings) -> list[Finding]:
    """That a request with the run's settings works, and is counted. Raises `ServerError`."""
    brief = settings.model_copy(update={"max_tokens": 4})
    reply = await client.ask(QUESTION, brief)
    findings = [Finding("reply", Status.OK, f"A short request took {reply.seconds:.1f} s.")]
    if client.dropped_fields:
        text = f"The server rejects {' and '.join(sorted(client.dropped_fields))}."
        findings = [Finding("reply", Status.WARNING, text, "A run goes without, and records that.")]
    count = reply.prompt_tokens
    if count and count != (await client.ask(_LONGER_QUESTION, brief)).prompt_tokens:
        return [*findings, Finding("usage", Status.OK, "The server reports token counts.")]
    what = "the same token count for different prompts" if count else "no token counts"
    text = f"The server reports {what}: speeds will be estimates, and a cut prompt can go unnoticed."
    return [*findings, Finding("usage", Status.WARNING, text, remedies(client.info.software).usage)]


async def check_thinking(client: ChatClient, settings: Settings, seconds: float) -> Finding:
    """How thinking arrives, as far as it shows within `seconds`."""
    body = {"messages": QUESTION, "temperature": settings.temperature, "max_tokens": _THINKING_TOKENS}
    draft, finish = Draft(), Finish.LENGTH
    try:
        with suppress(TimeoutError):
            async with (
                asyncio.timeout(seconds),
                aclosing(client.stream(body | settings.extra_body)) as chunks,
            ):
                async for chunk in chunks:
                    draft.take(chunk)
                    finish = finish_of(chunk.finish_reason) if chunk.finish_reason else finish
    except ServerError as error:
        return Finding.of_error("thinking", error)
    return _thinking_finding(draft.reply(finish), remedies(client.info.software).thinking)


def _thinking_finding(reply: Reply, remedy: str) -> Finding:
    parts = split_reply(reply.content, reasoning=reply.reasoning, truncated=reply.truncated)
    in_tags, answer = parts.thinking, parts.answer
    way = "in a field of its own" if reply.reasoning.strip() else "in tags" if in_tags else None
    if not answer and not reply.truncated:
        what = f"came wholly as thinking, {way}" if way else "was empty"
        return Finding(
            "thinking", Status.FAILED, f"A finished reply {what}: that counts as no answer.", remedy
        )
    if marker := unknown_markers(answer) or re.findall(END_OF_TURN, reply.content):
        return Finding(
            "thinking", Status.WARNING, f"The reply holds the template's marker {marker[0]}.", remedy
        )
    if parts.opened_unseen:
        text = "Thinking arrives with only a closing tag. Cut short, it could pass for an answer."
        return Finding("thinking", Status.WARNING, text, remedy)
    if way:
        return Finding("thinking", Status.OK, f"Thinking arrives {way}, and is not graded.")
    if not answer:
        return Finding("thinking", Status.SKIPPED, "No text arrived in the time that this check has.")
    return Finding("thinking", Status.OK, "The reply showed no thinking.")


async def check_context(client: ChatClient, longest: Sequence[Message], settings: Settings) -> Finding:
    """Set the context against the longest prompt. Where the server does not tell its size, try the prompt."""
    size, tokens = client.info.context_size, estimate_tokens(longest)
    if not longest:
        return Finding(
            "context", Status.SKIPPED, "There are no prompts to compare it with until the data is here."
        )
    if size:
        if found := shortage(client.info, tokens, settings.max_tokens):
            return Finding(
                "context", Status.WARNING if found.prompts_fit else Status.FAILED, found.cause, found.remedy
            )
        text = f"{size:,} tokens leave about {size - tokens:,} after the longest prompt."
        return Finding("context", Status.OK, text)
    remedy = remedies(client.info.software).for_context(tokens + settings.max_tokens)
    try:
        await client.ask(longest, settings.model_copy(update={"max_tokens": 1}))
    except TooLongError as error:
        return Finding("context", Status.FAILED, error.cause, remedy)
    except ServerError as error:
        return Finding.of_error("context", error)
    text = (
        f"The server took the longest prompt (about {tokens:,} tokens), but may lack room for a long reply."
    )
    return Finding("context", Status.WARNING, f"{text} It does not tell its context.", remedy)
