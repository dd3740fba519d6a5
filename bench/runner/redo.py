"""`--redo` and `--redo-truncated`: withdrawing stored replies, so that they are asked for again."""

import logging
from collections.abc import Sequence

from bench.core.chat import Finish
from bench.core.enums import Outcome, Redo
from bench.runner.score_files import reopen
from bench.runner.state import RunState, TaskState
from bench.store.records import RunInfo
from bench.store.replies import Attempt, StoredReply
from bench.store.run import Run
from bench.store.scores import ItemVerdict

log = logging.getLogger("bench")

_SPARE_TOKENS = 16
"""Servers count the last few tokens before a limit in different ways."""


def redo(run: Run, info: RunInfo, state: RunState, kinds: Sequence[Redo]) -> None:
    """All stored replies must have their verdicts."""
    for kind in kinds:
        # Else the command that resumes a redo would give the replies that it already has a third chance.
        if waiting := sum(len(_waiting(task, kind)) for task in state.tasks.values()):
            log.info(
                "An earlier --redo %s still waits for %s replies. Going on with it.", kind, f"{waiting:,}"
            )
            continue
        chosen = {
            task: [
                verdict.attempt
                for verdict in state.item_verdicts(task, task.attempts())
                if verdict and verdict.attempt in task.replies and _matches(verdict, kind)
            ]
            for task in state.tasks.values()
        }
        for task, attempts in chosen.items():
            # Half a conversation may come from the set-up that the redo is meant to leave behind.
            if kind is Redo.ALL:
                attempts += filter(task.standing.unfinished.__contains__, task.attempts())
        # The scores go first: after a crash between the two steps, the next command fills them again.
        reopen(run, info, {task.name: attempts for task, attempts in chosen.items()})
        for task, attempts in chosen.items():
            state.withdraw(task, attempts, kind)
        if not any(chosen.values()):
            log.warning("No stored reply of these items matches --redo %s.", kind)


def _waiting(task: TaskState, kind: Redo) -> list[Attempt]:
    return [
        each
        for each in task.attempts()
        if task.standing.last_redo.get(each) is kind and each not in task.replies
    ]


def _matches(verdict: ItemVerdict, kind: Redo) -> bool:
    if kind is Redo.TRUNCATED:
        return verdict.truncated
    return kind is Redo.ALL or verdict.outcome is Outcome(kind.value)


def redo_truncated(run: Run, info: RunInfo, state: RunState) -> None:
    """Reopen the replies that lower limits truncated, in all of the run's tasks.

    In the tasks at hand, also those that ended short of all known limits: the server has a cap of its own,
    which the user may have lifted.
    """
    again: dict[str, set[Attempt]] = {}
    capped = {}
    for name in run.tasks_with_replies():
        task = state.tasks.get(name)
        standing = task.standing if task else run.replies(name).standing({}, info.redo_under, lambda *_: None)
        again[name] = set(standing.outgrown)
        if task:
            cut = {
                each: reply
                for each in task.attempts()
                if (reply := task.replies.get(each)) and reply.truncated
            }
            capped[task] = [
                each for each, reply in cut.items() if _was_capped(task.journal.read(reply.offset))
            ]
            again[name].update(capped[task])
    if not any(again.values()):
        log.warning("No reply was truncated under lower limits than these. To ask again, raise --max-tokens.")
        return
    waiting = ", ".join(name for name, attempts in again.items() if attempts)
    log.info("Scores that wait for truncated replies to be asked for again: %s.", waiting)
    reopen(run, info, again)
    for task, attempts in capped.items():
        state.withdraw(task, attempts, "server_limit")


def _was_capped(reply: StoredReply) -> bool:
    if reply.finish is not Finish.LENGTH or reply.limits is None:
        return False
    room, context = reply.limits.max_tokens, reply.limits.context_size
    if context and reply.prompt_tokens:
        room = min(room, context - reply.prompt_tokens)
    return reply.completion_tokens is None or reply.completion_tokens < room - min(_SPARE_TOKENS, room // 4)
