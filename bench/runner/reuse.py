"""Taking over the replies that a run of the same name has stored in another suite."""

import logging
from collections.abc import Iterator

from bench.core.errors import InputError
from bench.core.files import lock
from bench.runner.state import RunState, TaskState
from bench.server.info import ServerInfo
from bench.store.identity import (
    launch_changes,
    model_changes,
    sampling_changes,
    setting_changes,
    weight_changes,
)
from bench.store.records import RunInfo
from bench.store.replies import Attempt, StoredReply, TokenLimits
from bench.store.run import Run, namesakes

log = logging.getLogger("bench")


def reuse_replies(run: Run, info: RunInfo, state: RunState) -> None:
    """Copy them into `run`, which then needs no other folder. Call it before `state.grade_stored`."""
    for other in namesakes(run.results, run.name):
        tasks = [
            state.tasks[name]
            for name in other.tasks_with_replies()
            if name in state.tasks and other.suite != run.suite and _never_asked(state.tasks[name])
        ]
        if not tasks:
            continue
        try:
            # A run under way can still withdraw its last replies.
            with lock(other.path, wait=False):
                _reuse(other, run, info, state, tasks)
        except BlockingIOError:
            _tell_why_not(other, "another bench is working on it right now.")
        except InputError as error:
            _tell_why_not(other, error.cause)


def _reuse(other: Run, run: Run, info: RunInfo, state: RunState, tasks: list[TaskState]) -> None:
    theirs = other.read_info()
    if theirs is None or theirs.settings is None:
        return _tell_why_not(other, "their settings are unknown.")
    if differences := _differences(theirs, info):
        return _tell_why_not(other, f"it was made with other settings or weights: {', '.join(differences)}.")
    count = 0
    for task in tasks:
        for reply in _replies(other, theirs, info, task):
            if not count:
                info.dropped_fields = sorted({*info.dropped_fields, *theirs.dropped_fields})
                info.system_in_user |= theirs.system_in_user
                run.write_info(info)
            state.take_over(task, reply)
            count += not reply.withdrawn
    if count:
        state.use_verdicts_of(other)
        unsure = "" if info.server and info.server.weights else " The server does not tell its weights."
        log.info("Reusing %s replies of %s/%s.%s", f"{count:,}", other.suite, other.name, unsure)
    return None


def _differences(theirs: RunInfo, ours: RunInfo) -> list[str]:
    assert theirs.settings
    assert ours.settings
    then, now = theirs.server or ServerInfo(), ours.server or ServerInfo()
    changes = [
        *model_changes(theirs.model, ours.model),
        *weight_changes(then, now),
        *setting_changes(theirs.settings, ours.settings),
        *(sampling_changes(then, now) if ours.settings.server_samples else ()),
    ]
    if theirs.launch and ours.launch:
        changes += launch_changes(theirs.launch, ours.launch)
    elif (launch := theirs.launch or ours.launch) and launch.has_flags:
        return [f"only one of the two is known to be served with `{launch.shown}`"]
    if not changes and then.weights != now.weights:
        return ["the two servers do not both tell the same weights"]
    return list(map(str, changes))


def _never_asked(task: TaskState) -> list[Attempt]:
    """An attempt with any line of its own is left alone, so that `--redo` does not get the old reply back."""
    return [attempt for attempt in task.attempts() if attempt not in task.standing.seen]


def _replies(other: Run, theirs: RunInfo, ours: RunInfo, task: TaskState) -> Iterator[StoredReply]:
    """The lines to copy. A second chance comes with the line that marks it, so that its caveat holds here."""
    if task.loaded.task.most_turns > 1 and not _has_same_conversations(other, task):
        return
    assert ours.settings
    context = ours.server.context_size if ours.server else None
    limits = TokenLimits(max_tokens=ours.settings.max_tokens, context_size=context)
    journal, prompts = other.replies(task.name), {item.id: item.prompt_hash for item in task.items.values()}
    standing = journal.standing(prompts, limits, lambda offset, _: offset)
    for attempt in filter(standing.replies.__contains__, _never_asked(task)):
        reply = journal.read(standing.replies[attempt])
        if reply.origin == "server" and not reply.is_outgrown(theirs.redo_under):
            if why := standing.redone.get(attempt):
                yield StoredReply(
                    id=reply.id, repeat=reply.repeat, prompt=reply.prompt, content="", withdrawn=why
                )
            yield reply


def _has_same_conversations(other: Run, task: TaskState) -> bool:
    """A prompt's hash covers only the first turn. The later ones come from the task's data and code."""
    stored = (scores.tasks.get(task.name) for scores in other.all_scores().values())
    return any(each and (each.data, each.grader) == (task.loaded.data, task.loaded.grader) for each in stored)


def _tell_why_not(other: Run, why: str) -> None:
    log.info("The replies of %s/%s are not reused: %s", other.suite, other.name, why)
