"""The prompts to which the baseline writes: a suite's, or those of a user's file."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any

from bench.core.chat import Message
from bench.core.enums import Profile
from bench.core.errors import InputError
from bench.datasets import Progress
from bench.datasets.tables import parse_json, parse_json_lines
from bench.datasets.text import read_lines
from bench.suite.loader import choose_tasks
from bench.suite.model import Suite
from bench.tasks.prepared import load_tasks

Prompt = list[Message]

MAX_CHARACTERS = 20_000_000
_TABLES = (".csv", ".tsv", ".xlsx", ".xls", ".ods", ".parquet")
_JSON = re.compile(r'\s*+(\[\s*+)?\{\s*+"|\s*+\[\s*+"')
_ROLES = ("system", "user", "assistant")
_SHAPE = (
    'Write one prompt on each line, or JSON Lines such as {"prompt": "…"} or '
    '{"messages": [{"role": "user", "content": "…"}]}.'
)


def suite_prompts(
    suite: Suite, tasks: Sequence[str], count: int, on_download: Progress | None = None
) -> list[Prompt]:
    """The tasks take turns, each in the order of its sample. So more prompts only add to fewer."""
    specs = choose_tasks(suite, tasks)
    if not tasks:  # A code task's data can be gigabytes of tests, which drift has no use for.
        specs = [spec for spec in specs if spec.kind != "code"] or specs
    samples = [task.sample(Profile.FULL, count) for task in load_tasks(suite, specs, on_download)]
    return [item.messages for item in islice(filter(None, chain(*zip_longest(*samples))), count)]


def file_prompts(path: Path) -> list[Prompt]:
    if path.suffix.lower() in _TABLES:
        raise InputError(f"{path} is a table, which --prompt-file does not read.", _SHAPE)
    lines = list(read_lines(path, max_characters=MAX_CHARACTERS))
    start = "".join(islice((line for line in lines if line.strip()), 3))
    if _JSON.match(start) or path.suffix.lower() in (".json", ".jsonl"):
        prompts = [_prompt(value, f"{path}, {place}") for place, value in _values(path, lines, start)]
    else:
        prompts = [[Message(role="user", content=line.strip())] for line in lines if line.strip()]
    if not prompts:
        raise InputError(f"{path} holds no prompt.", _SHAPE)
    return prompts


def _values(path: Path, lines: list[str], start: str) -> Iterator[tuple[str, Any]]:
    if start.lstrip().startswith("["):
        listed = parse_json("".join(lines), str(path), _SHAPE)
        return ((f"prompt {number}", value) for number, value in enumerate(listed, start=1))
    return ((f"line {number}", value) for number, value in parse_json_lines(lines, path, _SHAPE))


def _prompt(value: Any, place: str) -> Prompt:
    fields = _fields(value)
    found = value if isinstance(value, str) else fields.get("messages") or fields.get("prompt")
    found = found or fields.get("question")
    if isinstance(found, str) and found.strip():
        return [Message(role="user", content=found.strip())]
    if not (isinstance(found, list) and found):
        raise InputError(f"{place} holds no prompt.", _SHAPE)
    messages = [_message(_fields(entry), place) for entry in found]
    # A log of a conversation ends with a reply, and here the baseline writes its own.
    while messages and messages[-1]["role"] != "user":
        messages.pop()
    if not messages:
        raise InputError(f"{place} has no message with the role user.", _SHAPE)
    return messages


def _message(fields: dict[str, Any], place: str) -> Message:
    role, content = str(fields.get("role")).strip().lower(), fields.get("content")
    if role not in _ROLES or not isinstance(content, str):
        raise InputError(
            f"{place}: a message needs a role ({', '.join(_ROLES)}) and a text as its content.", _SHAPE
        )
    return Message(role=role, content=content)  # type: ignore[typeddict-item]


def _fields(value: Any) -> dict[str, Any]:
    return {key.strip().lower(): inner for key, inner in value.items()} if isinstance(value, dict) else {}
