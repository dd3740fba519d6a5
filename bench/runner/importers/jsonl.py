"""Replies made elsewhere become a run. A file is checked whole before any of it is stored."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from bench.core.chat import Finish
from bench.core.enums import Profile
from bench.core.errors import InputError, some
from bench.core.files import digest
from bench.datasets import Progress
from bench.datasets.tables import read_json_lines
from bench.runner.checks import (
    new_info,
    note_labels,
    note_tasks,
    require_same_as_timed,
    require_same_fingerprint,
    stored_info,
)
from bench.runner.importers.lm_eval import LmEvalSamples, is_lm_eval_sample
from bench.runner.plan import Labels
from bench.runner.progress import Status
from bench.runner.regrade import grade_and_save
from bench.store.records import RunInfo, Scores
from bench.store.replies import Origin, StoredReply
from bench.store.run import Run
from bench.suite.model import Suite, TaskSpec
from bench.tasks.prepared import LoadedTask, load_tasks

_SHAPE = 'Each line needs the form {"id": "…", "reply": "…"}, with the ids that `bench items` prints.'


def import_replies(
    paths: Sequence[Path],
    folder: Run,
    suite: Suite,
    spec: TaskSpec,
    *,
    model: str | None = None,
    profile: Profile | None = None,
    labels: Labels | None = None,
    on_download: Progress | None = None,
    on_status: Callable[[Status], None] | None = None,
) -> tuple[Scores, RunInfo]:
    """The scores are of `profile`; by default quick if all the replies are to its items, and else full."""
    with folder.lock():
        # A run that asked a server stays one, even if every request failed.
        begun = stored_info(folder) or folder.read_info()
        info = begun or new_info(folder, model or folder.name, suite)
        require_same_fingerprint(info, suite)
        require_same_as_timed(folder, info.model)
        if model not in (None, info.model):
            raise InputError(f"The run {folder.name} is of the model {info.model}.", "Choose another --name.")
        [loaded] = load_tasks(suite, [spec], on_download)
        replies = _read(paths, loaded)
        quick = {item.id for item in loaded.sample(Profile.QUICK)}
        if profile is Profile.QUICK and not quick & replies.keys():
            raise InputError("None of the replies is to an item of profile quick.", "Leave out --profile.")
        new = _not_yet_stored(folder, info, spec.name, replies)
        note_tasks(info, [loaded])
        note_labels(info, labels or Labels())
        if new:
            info.imported[spec.name] = new[0].origin
        folder.write_info(info)
        with closing(folder.replies(spec.name)) as journal:
            for reply in new:
                journal.append(reply)
        profile = profile or (Profile.QUICK if replies.keys() <= quick else Profile.FULL)
        scores = grade_and_save(
            folder, info, suite, [loaded], afresh=False, wanted=profile, on_status=on_status
        )
        return scores[profile], info


def _read(paths: Sequence[Path], loaded: LoadedTask) -> dict[str, StoredReply]:
    task, where = loaded.spec.name, some([str(path) for path in paths], 2)
    prompts = {item.id: digest(item.messages) for item in loaded.items}
    rows = list(_rows(paths, loaded))
    if not rows:
        raise InputError(f"{where} holds no replies to {task}.", _SHAPE)
    if unknown := [f"{row['id']} ({place})" for place, row, _ in rows if row["id"] not in prompts]:
        raise InputError(
            f"Task {task} has no item with the id {some(unknown, 3)}. Nothing was imported.",
            f"Check --task. `bench items --task {task} --profile full` prints its ids.",
        )
    if other := [place for place, row, _ in rows if row.get("prompt") not in (None, prompts[row["id"]])]:
        raise InputError(
            f"The `messages` in {some(other, 3)} are not those of {task}'s item. Nothing was imported.",
            "Check --task and --suite. If the items have changed since, ask them again.",
        )
    counts = Counter(row["id"] for _, row, _ in rows)
    if repeated := [f"{row['id']} ({place})" for place, row, _ in rows if counts[row["id"]] > 1]:
        raise InputError(
            f"Some ids are repeated: {some(sorted(repeated), 4)}. Nothing was imported.",
            "Keep one reply for each item, or import each set under a --name of its own.",
        )
    return {
        row["id"]: StoredReply(**row | {"prompt": prompts[row["id"]], "origin": origin})
        for _, row, origin in rows
    }


def _rows(paths: Sequence[Path], loaded: LoadedTask) -> Iterator[tuple[str, dict[str, Any], Origin]]:
    samples = LmEvalSamples(loaded)
    for path in paths:
        for number, row in read_json_lines(path):
            place = f"{path.name}, line {number}"
            if not is_lm_eval_sample(row):
                yield place, _fields(row, loaded.spec.name, place), "file"
            elif found := samples.read(row, place):
                yield place, found, "lm-eval"


def _fields(row: Mapping[str, Any], task: str, place: str) -> dict[str, Any]:
    row = {key.strip().lower(): value for key, value in row.items()}
    if missing := [key for key in ("id", "reply") if key not in row]:
        raise InputError(f"{place} has no `{missing[0]}`.", _SHAPE)
    if str(row.get("task") or task).lower() != task.lower():
        raise InputError(f"{place} is a reply to {row['task']}, not to {task}.", "Import one task at a time.")
    item_id = row["id"]
    if isinstance(item_id, float) and item_id.is_integer():  # As pandas writes a column that had a gap.
        item_id = int(item_id)
    if isinstance(item_id, bool) or not isinstance(item_id, str | int):
        raise InputError(f"{place}: the id is neither text nor a whole number.", _SHAPE)
    for key in ("reply", "reasoning"):
        if not isinstance(row.get(key), str | None):
            raise InputError(f"{place}: `{key}` is not text.", _SHAPE)
    cut = str(row.get("finish_reason")).lower() in ("length", "max_tokens") or row.get("truncated") is True
    return {
        "id": str(item_id).strip(),
        "prompt": _prompt_hash(row.get("messages")),
        "content": row["reply"] or "",
        "reasoning": row.get("reasoning") or "",
        "finish": Finish.LENGTH if cut else Finish.STOP,
    }


def _prompt_hash(messages: object) -> str | None:
    """Of the `messages` from `bench items`, where a row still has them, perhaps with the reply added."""
    if not isinstance(messages, list) or not all(isinstance(message, dict) for message in messages):
        return None
    asked = [message for message in messages if message.get("role") != "assistant"]
    return digest([{key: message.get(key) for key in ("role", "content")} for message in asked])


def _not_yet_stored(
    folder: Run, info: RunInfo, task: str, replies: Mapping[str, StoredReply]
) -> list[StoredReply]:
    stored = {
        item_id: old
        for item_id, old in folder.read_replies(task).items()
        if item_id in replies
        and old.prompt == replies[item_id].prompt
        and not old.is_outgrown(info.redo_under)
    }
    if other := [item_id for item_id, old in stored.items() if old.content != replies[item_id].content]:
        raise InputError(
            f"The run {folder.name} already has other replies to {task} {some(other)}. Nothing was imported.",
            "Choose another --name.",
        )
    return [reply for item_id, reply in replies.items() if item_id not in stored]
