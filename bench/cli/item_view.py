"""One item in the terminal, with the reply of one run or of several."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from bench.cli.output import say

if TYPE_CHECKING:
    from bench.analysis.items import ItemReport
    from bench.core.chat import Message, ToolCall


def print_item(found: "ItemReport") -> None:
    _print_messages(found.messages)
    _print_reply(found, "")
    _section("Right answer", found.answer or "(there is no single one)")
    _print_verdict(found, "")
    _print_privacy(found)


def print_replies(reports: Mapping[str, "ItemReport"]) -> None:
    """By run. The prompt is printed once."""
    first = next(iter(reports.values()))
    shared = min(map(_own_start, reports.values()))
    _print_messages(first.messages[:shared])
    _section("Right answer", first.answer or "(there is no single one)")
    for name, found in reports.items():
        _print_messages(found.messages[shared:], f" of {name}")
        _print_reply(found, f" of {name}")
    for name, found in reports.items():
        _print_verdict(found, f" of {name}")
    _print_privacy(first)


def _own_start(found: "ItemReport") -> int:
    """Where the run's own part of a conversation begins."""
    roles = [message["role"] for message in found.messages]
    return len(roles) - roles[::-1].index("user") if "user" in roles else len(roles)


def _print_messages(messages: Iterable["Message"], whose: str = "") -> None:
    for message in messages:
        text = _with_calls(message["content"], message.get("tool_calls", []))
        _section(f"Prompt ({message['role']}){whose}", text)


def _print_reply(found: "ItemReport", whose: str) -> None:
    if found.thinking:
        _section(f"Thinking{whose}", found.thinking)
    if found.reply is None:
        _section(f"Reply{whose}", "(not on this machine)")
    else:
        _section(f"Reply{whose}", _with_calls(found.reply, found.tool_calls) or "(empty)")
    _section("Read as", found.extracted or "(nothing)")


def _print_verdict(found: "ItemReport", whose: str) -> None:
    verdict = [found.outcome or "pending", "truncated" if found.truncated else "", found.reason]
    say(f"Verdict{whose} on {found.task}:{found.id}: {'; '.join(filter(None, verdict))}", style="bold")


def _print_privacy(found: "ItemReport") -> None:
    if found.private:
        say("The task's authors ask that its questions and replies are not published.", style="yellow")


def _section(title: str, text: str) -> None:
    say(title, style="bold")
    # Set off, so that a reply cannot pass for one of these headings.
    say("\n".join(f"  {line}" for line in text.replace("\r\n", "\n").split("\n")) + "\n")


def _with_calls(text: str, calls: "list[ToolCall]") -> str:
    return "\n".join(filter(None, [text, *(f"Tool call: {call.name}({call.arguments})" for call in calls)]))
