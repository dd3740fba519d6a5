"""Looking into a stored run: its verdicts as rows, and one item in full."""

from collections.abc import Collection, Iterator
from typing import Any

from pydantic import BaseModel

from bench.core.chat import Message
from bench.core.enums import Outcome, Profile
from bench.core.errors import InputError, suggest
from bench.core.files import digest
from bench.datasets import Progress
from bench.graders.thinking import split_thinking
from bench.runner.workers import as_asked
from bench.store.records import Scores
from bench.store.run import Run
from bench.suite.loader import choose_tasks
from bench.suite.model import Suite
from bench.tasks.prepared import load_tasks


class ItemReport(BaseModel):
    task: str
    id: str
    messages: list[Message]
    thinking: str | None
    reply: str | None
    """Empty where no reply is stored."""
    extracted: str | None
    answer: str | None
    outcome: Outcome | None
    truncated: bool
    reason: str
    private: bool
    """The task's authors ask that its questions and replies are not published."""


def verdict_rows(
    scores: Scores,
    tasks: Collection[str] = (),
    outcomes: Collection[Outcome] = (),
    *,
    truncated: bool = False,
) -> Iterator[dict[str, Any]]:
    """The verdicts of `tasks` with one of `outcomes`; of all where none are given."""
    wanted = {part.strip().casefold() for task in tasks for part in task.split(",")}
    if unknown := sorted(wanted - {task.casefold() for task in scores.tasks}):
        raise InputError(
            f"The run {scores.name} has no task '{unknown[0]}' in profile {scores.profile}.",
            suggest(unknown[0], list(scores.tasks)),
        )
    for task, verdicts in scores.verdicts.items():
        if wanted and task.casefold() not in wanted:
            continue
        for verdict in verdicts:
            if (not outcomes or verdict.outcome in outcomes) and (verdict.truncated or not truncated):
                yield {"task": task} | verdict.model_dump(mode="json", exclude={"cluster", "groups"})


def report_item(folder: Run, suite: Suite, address: str, on_download: Progress | None = None) -> ItemReport:
    """`address` is `TASK:ID`."""
    name, _, item_id = address.partition(":")
    listing = f"`bench show {folder.name} --items` lists the tasks and ids."
    if not (name and item_id) or "," in name:
        raise InputError(f"'{address}' is not of the form TASK:ID.", listing)
    [loaded] = load_tasks(suite, choose_tasks(suite, [name]), on_download)
    name = loaded.spec.name
    item = next((item for item in loaded.items if item.id == item_id), None)
    if item is None:
        raise InputError(f"Task {name} has no item '{item_id}'.", listing)
    prompt, reply, verdict = digest(item.messages), None, None
    for _, stored in folder.replies(name).scan():
        reply = stored if (stored.id, stored.prompt) == (item_id, prompt) else reply
    for scores in filter(None, map(folder.read_scores, Profile)):
        # A verdict from before the items were edited says nothing about them now.
        if name in scores.tasks and scores.tasks[name].data == loaded.data:
            verdict = verdict or next((each for each in scores.verdicts[name] if each.id == item_id), None)
    if reply is None and verdict is None:
        raise InputError(f"The run {folder.name} has no reply to {name}:{item_id}.", listing)
    thinking = answer = None
    if reply:
        item = as_asked(loaded.task, item, reply)
        tagged, answer = split_thinking(reply.content)
        thinking = "\n\n".join(filter(None, (reply.reasoning.strip(), tagged)))
    return ItemReport(
        task=name,
        id=item_id,
        messages=item.messages,
        thinking=thinking,
        reply=answer,
        extracted=verdict.extracted if verdict else None,
        answer=loaded.task.right_answer(item),
        outcome=verdict.outcome if verdict else None,
        truncated=bool(reply.truncated if reply else verdict and verdict.truncated),
        reason=verdict.reason if verdict else "not graded on the present items; `bench score` does that",
        private=loaded.spec.private,
    )
