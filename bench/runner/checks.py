"""Opening a run's record: the same command goes on with it, and anything else is refused."""

import logging
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import asdict
from itertools import combinations

from bench.core.enums import Profile
from bench.core.errors import InputError, some
from bench.runner.plan import Labels, Plan
from bench.server.client import ChatClient
from bench.server.info import ServerInfo
from bench.store.identity import (
    Change,
    changes_since_speed,
    model_changes,
    recordable,
    sampling_changes,
    setting_changes,
    this_environment,
    weight_changes,
)
from bench.store.records import RunInfo, now
from bench.store.replies import Attempt, TokenLimits
from bench.store.run import Run
from bench.store.scores import Scores
from bench.suite.model import Suite
from bench.tasks.prepared import LoadedTask, suite_fingerprint
from bench.tasks.registry import guarded

log = logging.getLogger("bench")


def require_same_as_timed(run: Run, model: str, server: ServerInfo | None = None) -> None:
    """A model's score must not come to stand beside another's speed."""
    if changes := changes_since_speed(run, model, server):
        raise InputError(
            f"The run {run.name} holds the speed of another model: {changes[0]}.",
            "Use that model, or choose another --name.",
        )


def new_info(run: Run, model: str, suite: Suite) -> RunInfo:
    return RunInfo(
        name=run.name,
        model=model,
        suite=suite.version,
        fingerprint=suite_fingerprint(suite),
        created=now(),
        environment=this_environment(),
    )


def stored_info(run: Run) -> RunInfo | None:
    """The record of a run that has something to lose. One with no reply and no score can start anew."""
    info, answered = run.read_info(), run.tasks_with_replies()
    if info is None and answered:
        raise InputError(
            f"{run.path} holds replies but no run.json, so their model and settings are unknown.",
            "Restore that file, or choose another --name.",
        )
    stored = run.all_scores().values()
    scored = {name for scores in stored for name, task in scores.tasks.items() if task.score is not None}
    if lost := sorted(scored.difference(answered)):
        raise InputError(
            f"The run {run.name} has scores for {some(lost)}, but their replies are not on this machine.",
            f"Git ignores them: copy them to {run.path / 'replies'}, or choose another --name.",
        )
    return info if answered else None


def missing_replies(
    run: Run, stored: Iterable[Scores], task: str, present: Collection[Attempt]
) -> InputError | None:
    """The error to give if a finished score of `task` rests on replies that its file lacks."""
    finished = (scores for scores in stored if task in scores.tasks and scores.tasks[task].score is not None)
    missing = {verdict.attempt for scores in finished for verdict in scores.verdicts[task]}.difference(
        present
    )
    if not missing:
        return None
    return InputError(
        f"The run {run.name} has a score for {task}, but "
        f"{len(missing):,} of its replies are not on this machine.",
        f"Nothing was changed. Copy the whole of {run.replies(task).path} here. If they are lost, "
        f"`bench run --name {run.name}` asks for them again.",
    )


def require_same_fingerprint(info: RunInfo, suite: Suite) -> None:
    if info.fingerprint != suite_fingerprint(suite):
        raise InputError(
            f"The suite file of {info.suite} has changed since the run {info.name} began.",
            f"`bench score {info.name} --suite FILE` moves the run to it, and keeps the replies to "
            "unchanged prompts. Or choose another --name.",
        )


def note_tasks(info: RunInfo, tasks: Sequence[LoadedTask]) -> None:
    """Record each task's data and grader, which refuses a task that could not be graded."""
    for loaded in tasks:
        with guarded(loaded.spec):
            info.graders[loaded.spec.name] = loaded.task.check()
        info.data[loaded.spec.name] = loaded.files


def note_labels(info: RunInfo, labels: Labels) -> None:
    for label, text in asdict(labels).items():
        if text is not None:
            setattr(info, label, text)


def open_run(plan: Plan, clients: Sequence[ChatClient]) -> RunInfo:
    """The run's record, brought up to date but not yet written."""
    _require_same_weights(clients)
    if plan.settings.server_samples:
        remedy = "Start every server with the same settings, or leave out --sampling server."
        _require_alike(clients, sampling_changes, "sample in different ways", remedy)
    server = min((client.info for client in clients), key=lambda info: info.context_size or float("inf"))
    require_same_as_timed(plan.run, plan.model, server)
    info = stored_info(plan.run)
    if info is not None:
        require_same_fingerprint(info, plan.suite)
        _require_same_run(info, plan, server)
    for client in clients:
        client.check_settings(plan.settings)
    if info is None:
        info = new_info(plan.run, plan.model, plan.suite)
        for profile in Profile:  # They hold only failures, perhaps of other settings.
            (plan.run.path / f"{profile}.json").unlink(missing_ok=True)
    for client in clients:
        client.names.earlier = [*info.answered_as]
    if plan.redo_truncated:
        info.redo_under = TokenLimits(max_tokens=plan.settings.max_tokens, context_size=server.context_size)
    if info.server and info.server.weights and not server.weights:
        log.warning("This server does not tell its weights, so they could not be compared with the run's.")
        server = info.server.model_copy(update={"context_size": server.context_size})
    info.name, info.environment = plan.run.name, this_environment()
    info.settings, info.server = recordable(plan.settings), server
    info.base_urls = [client.address.url for client in clients]
    note_labels(info, plan.labels)
    return info


def warn_of_context(before: int | None, after: int | None) -> None:
    if before and after and before != after:
        advice = (
            "Add --redo-truncated to ask again for replies that it truncated."
            if after > before
            else "Long replies may be truncated sooner: restore it, and add --redo-truncated."
        )
        log.warning("The server's context was %d tokens and is now %d. %s", before, after, advice)


def _require_alike(
    clients: Sequence[ChatClient],
    compare: Callable[[ServerInfo, ServerInfo], list[Change]],
    problem: str,
    remedy: str,
) -> None:
    for a, b in combinations(clients, 2):
        if changes := compare(a.info, b.info):
            raise InputError(
                f"{a.address.url} and {b.address.url} {problem}: "
                f"{changes[0].setting} is {changes[0].a} at one and {changes[0].b} at the other.",
                remedy,
            )


def _require_same_weights(clients: Sequence[ChatClient]) -> None:
    _require_alike(clients, weight_changes, "serve different weights", "Load the same file on every server.")
    if len(clients) > 1 and not all(client.info.weights for client in clients):
        log.warning("Not every server tells its weights, so only the model's name was compared.")
    if len({client.info.context_size for client in clients} - {None}) > 1:
        log.warning(
            "The servers' contexts differ, so a long reply may be truncated on one and not on another."
        )


def _require_same_run(info: RunInfo, plan: Plan, server: ServerInfo) -> None:
    if info.settings is None:
        raise InputError(
            f"The run {info.name} holds imported replies, whose settings are unknown.",
            "Choose another --name.",
        )
    subject = [*model_changes(info.model, plan.model), *weight_changes(info.server, server)]
    changes = [*subject, *setting_changes(info.settings, recordable(plan.settings))]
    before = info.server or ServerInfo()
    if info.settings.server_samples:
        changes += sampling_changes(before, server)
    only_raised = [change.setting for change in changes] == ["max_tokens"] and (
        plan.settings.max_tokens > info.settings.max_tokens
    )
    if changes and not (only_raised and plan.redo_truncated):
        if only_raised:
            remedy = (
                "Add --redo-truncated to keep its finished replies and ask only for the truncated ones again."
            )
        else:
            how = "" if subject else f" (`bench run --name {info.name}` takes its settings)"
            remedy = f"Use the same ones to go on with it{how}, or choose another --name for a new run."
        raise InputError(
            f"The run {info.name} was made with other settings or weights: {', '.join(map(str, changes))}.",
            remedy,
        )
    if not plan.redo_truncated or (server.context_size or 0) < (before.context_size or 0):
        warn_of_context(before.context_size, server.context_size)
