"""What the tasks with tools share: telling a fault of the set-up from a wrong call."""

import json
from abc import abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import ClassVar

from bench.core.chat import Fault, ToolCall
from bench.core.enums import Outcome
from bench.graders.call_markup import holds_call
from bench.graders.thinking import unknown_markers
from bench.tasks.base import Item, Key, Task, Turn, Verdict

_REASONS = {
    Fault.MARKUP: "a call was left in the text",
    Fault.ARGUMENTS: "a call's arguments are no JSON object",
    Fault.PARSER: "the server could not parse the reply",
    Fault.THINKING: "thinking leaked into the text",
    Fault.SCHEMA: "the server did not keep to the schema",
}


class ToolTask(Task[Key]):
    """Its items offer `tools`. It writes `judge` in place of `grade`."""

    faults: ClassVar[tuple[Fault, ...]] = (Fault.MARKUP, Fault.ARGUMENTS, Fault.PARSER)

    @abstractmethod
    def judge(self, item: Item[Key], turns: Sequence[Turn]) -> Verdict:
        """The verdict on the calls and answers, whatever faults the replies have."""

    def grade(self, item: Item[Key], answer: str) -> Verdict:
        return self.grade_turns(item, [Turn(answer)])

    def grade_turns(self, item: Item[Key], turns: Sequence[Turn]) -> Verdict:
        tools = {tool["function"]["name"] for tool in item.request.get("tools", ())}
        return with_faults(self.judge(item, turns), faults_of(turns, tools))


def faults_of(turns: Sequence[Turn], tools: Collection[str]) -> list[Fault]:
    """What is amiss in the form of a conversation's replies. `tools` are the names on offer."""
    # The token limit cuts a call in two on any server, and a parser then leaves the rest as it is.
    whole = [turn for turn in turns if not turn.truncated]
    found = {
        Fault.MARKUP: any(_left_a_call(turn, tools) for turn in whole if not turn.parser_failed),
        Fault.ARGUMENTS: any(call.values is None for turn in whole for call in turn.tool_calls),
        Fault.PARSER: any(turn.parser_failed for turn in whole),
        # A server that leaves all thinking in the text does so from the first reply on, which is no leak.
        Fault.THINKING: not _shows_thinking(turns[0]) and any(map(_shows_thinking, turns[1:])),
    }
    return [fault for fault, is_there in found.items() if is_there]


def with_faults(verdict: Verdict, faults: Sequence[Fault]) -> Verdict:
    """A miss that a fault may have caused is counted apart from the wrong answers."""
    # Leaked thinking in tags that we know is set apart before grading, so it spoils no call.
    causes = [
        fault for fault in faults if fault is not Fault.THINKING or verdict.outcome is not Outcome.WRONG
    ]
    if causes and verdict.outcome is not Outcome.CORRECT:
        verdict = replace(verdict, outcome=Outcome.NO_ANSWER, reason=_REASONS[causes[0]])
    return replace(verdict, faults=tuple(faults))


def written(calls: Sequence[ToolCall]) -> str:
    """The calls on one line, for people."""
    return "; ".join(f"{call.name}({_arguments(call)})" for call in calls)


def _arguments(call: ToolCall) -> str:
    if (values := call.values) is None:
        return " ".join(call.arguments.split())
    return ", ".join(f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in values.items())


def _left_a_call(turn: Turn, tools: Collection[str]) -> bool:
    if turn.tool_calls:  # Text beside a call may repeat it, so only a format's own markers count.
        return holds_call(turn.answer, ())
    # Models draft calls while they think. That is a lost call only if nothing came after it.
    return holds_call(turn.answer or turn.thinking, tools)


def _shows_thinking(turn: Turn) -> bool:
    return turn.thinking_in_text or any(not holds_call(each, ()) for each in unknown_markers(turn.answer))
