"""Opening a run's record: the same command goes on with it, and anything else is refused."""

import logging
from collections.abc import Sequence
from dataclasses import asdict
from itertools import combinations

from pydantic import BaseModel

from bench.core.enums import Profile
from bench.core.errors import InputError, some
from bench.runner.plan import Labels, Plan
from bench.server.client import ChatClient
from bench.server.info import ServerInfo
from bench.store.identity import Change, recordable, setting_changes, this_environment, weight_changes
from bench.store.records import RunInfo, now
from bench.store.replies import TokenLimits
from bench.store.run import Run, read_record
from bench.suite.model import Suite
from bench.tasks.prepared import LoadedTask, suite_fingerprint

log = logging.getLogger("bench")


class _SpeedRoute(BaseModel):
    server: ServerInfo | None = None


class _SpeedSubject(BaseModel):
    """What `speed.json` says it is about."""

    model: str
    routes: dict[str, _SpeedRoute]


def require_same_as_timed(folder: Run, model: str, server: ServerInfo | None = None) -> None:
    """A model's score must not come to stand beside another's speed."""
    if (timed := read_record(folder.path / "speed.json", _SpeedSubject)) is None:
        return
    changes = [Change(setting="model", a=timed.model, b=model)] if timed.model != model else []
    changes += [change for route in timed.routes.values() for change in weight_changes(route.server, server)]
    if changes:
        raise InputError(
            f"The run {folder.name} holds the speed of another model: {changes[0]}.",
            "Use that model, or choose another --name.",
        )


def new_info(folder: Run, model: str, suite: Suite) -> RunInfo:
    return RunInfo(
        name=folder.name,
        model=model,
        suite=suite.version,
        fingerprint=suite_fingerprint(suite),
        created=now(),
        environment=this_environment(),
    )


def stored_info(folder: Run) -> RunInfo | None:
    """The record of a run that has something to lose. One with no reply and no score can start anew."""
    info, answered = folder.read_info(), folder.tasks_with_replies()
    if info is None and answered:
        raise InputError(
            f"{folder.path} holds replies but no run.json, so their model and settings are unknown.",
            "Restore that file, or choose another --name.",
        )
    stored = filter(None, map(folder.read_scores, Profile))
    scored = {name for scores in stored for name, task in scores.tasks.items() if task.score is not None}
    if lost := sorted(scored.difference(answered)):
        raise InputError(
            f"The run {folder.name} has scores for {some(lost)}, but their replies are not on this machine.",
            f"Git ignores them: copy them to {folder.path / 'replies'}, or choose another --name.",
        )
    return info if answered else None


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
        info.graders[loaded.spec.name] = loaded.task.check()
        info.data[loaded.spec.name] = loaded.files


def note_labels(info: RunInfo, labels: Labels) -> None:
    for label, text in asdict(labels).items():
        if text is not None:
            setattr(info, label, text)


def open_run(plan: Plan, clients: Sequence[ChatClient]) -> RunInfo:
    """The run's record, brought up to date but not yet written."""
    _require_same_weights(clients)
    server = min((client.info for client in clients), key=lambda info: info.context_size or float("inf"))
    require_same_as_timed(plan.folder, plan.model, server)
    info = stored_info(plan.folder)
    if info is None:
        info = new_info(plan.folder, plan.model, plan.suite)
        for profile in Profile:  # They hold only failures, perhaps of other settings.
            (plan.folder.path / f"{profile}.json").unlink(missing_ok=True)
    else:
        require_same_fingerprint(info, plan.suite)
        _require_same_run(info, plan, server)
    if plan.redo_truncated:
        info.redo_under = TokenLimits(max_tokens=plan.settings.max_tokens, context_size=server.context_size)
    if info.server and info.server.weights and not server.weights:
        log.warning("This server does not tell its weights, so they could not be held against the run's.")
        server = info.server.model_copy(update={"context_size": server.context_size})
    info.name, info.environment = plan.folder.name, this_environment()
    info.settings, info.server = recordable(plan.settings), server
    info.base_urls = [client.address.url for client in clients]
    note_labels(info, plan.labels)
    return info


def _require_same_weights(clients: Sequence[ChatClient]) -> None:
    for a, b in combinations(clients, 2):
        if changes := weight_changes(a.info, b.info):
            raise InputError(
                f"{a.address.url} and {b.address.url} serve different weights: "
                f"{changes[0].setting} is {changes[0].a} at one and {changes[0].b} at the other.",
                "Load the same file on every server.",
            )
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
    changes = [Change(setting="model", a=info.model, b=plan.model)] if info.model != plan.model else []
    changes += [
        *weight_changes(info.server, server),
        *setting_changes(info.settings, recordable(plan.settings)),
    ]
    only_raised = [change.setting for change in changes] == ["max_tokens"] and (
        plan.settings.max_tokens > info.settings.max_tokens
    )
    if changes and not (only_raised and plan.redo_truncated):
        raise InputError(
            f"The run {info.name} was made with other settings or weights: {', '.join(map(str, changes))}.",
            "Add --redo-truncated to keep its finished replies and ask only for the truncated ones again."
            if only_raised
            else "Use the same ones to go on with it, or choose another --name for a new run.",
        )
    before, after = info.server and info.server.context_size, server.context_size
    if before and after and before != after and not plan.redo_truncated:
        hint = " Add --redo-truncated to ask again for replies that it truncated." if after > before else ""
        log.warning("The server's context was %d tokens and is now %d.%s", before, after, hint)
