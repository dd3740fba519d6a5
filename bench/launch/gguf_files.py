"""A model in GGUF files: its parts, its size, and what tells it from other weights."""

import hashlib
import re
import struct
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

from bench.core.errors import InputError

_PART = re.compile(r"(.*)-([0-9]{5})-of-([0-9]{5})(\.gguf)", re.IGNORECASE | re.DOTALL)
_SAMPLES, _SAMPLE_BYTES = 256, 2**14
_MOST_KEYS, _LONGEST_TEXT, _LONGEST_LIST = 200, 2**20, 2000
_NUMBERS = dict(zip((0, 1, 2, 3, 4, 5, 6, 7, 10, 11, 12), "BbHhIif?Qqd", strict=True))
_TEXT, _LIST = 8, 9
"""GGUF's codes for the types of values."""


@dataclass(frozen=True)
class ModelFile:
    parts: tuple[Path, ...]
    """One file, or those of a split model in order. llama.cpp is given the first."""
    stem: str
    size_bytes: int
    trained_context: int | None
    is_model: bool
    """Not so for a vision projector, an adapter or an importance matrix, which often lie beside one."""

    @cached_property
    def id(self) -> str:
        """A hash of blocks from all over the files. Reading the whole of a large model would take minutes."""
        found = hashlib.sha256()
        for part in self.parts:
            length = part.stat().st_size
            found.update(str(length).encode())
            with part.open("rb") as file:
                for start in range(0, length, max(length // _SAMPLES, _SAMPLE_BYTES)):
                    file.seek(start)
                    found.update(file.read(_SAMPLE_BYTES))
        return found.hexdigest()[:16]


def is_split(path: Path) -> bool:
    return bool(_PART.fullmatch(path.name))


def read_model_file(path: Path) -> ModelFile:
    """The model that `path` holds, or is any one part of."""
    parts, stem = [path], re.sub(r"(?i)\.gguf$", "", path.name)
    if split := _PART.fullmatch(path.name):
        stem, count = split[1], max(1, int(split[3]))
        parts = [path.with_name(f"{stem}-{n + 1:05}-of-{split[3]}{split[4]}") for n in range(count)]
    facts = [_header(part, is_part=len(parts) > 1 and path.exists()) for part in parts][0]  # noqa: RUF015
    architecture = facts.get("general.architecture")
    context = facts.get(f"{architecture}.context_length")
    return ModelFile(
        # Not resolved: in Hugging Face's cache a link has the name, and its target only a hash.
        parts=tuple(part.absolute() for part in parts),
        stem=stem,
        size_bytes=sum(part.stat().st_size for part in parts),
        trained_context=context if isinstance(context, int) and context > 0 else None,
        is_model=architecture != "clip" and facts.get("general.type") not in ("mmproj", "adapter", "imatrix"),
    )


def _header(path: Path, *, is_part: bool) -> dict[object, object]:
    """The values before the tokenizer's. Whether the rest is sound shows when the model is loaded."""
    facts: dict[object, object] = {}
    try:
        if not path.is_file():
            if is_part:
                raise InputError(f"The split model lacks its part {path}.", "Download all of its parts.")
            raise InputError(
                f"There is no file {path}.", "Check the path. For a model's name on a server, add --base-url."
            )
        with path.open("rb") as file:
            if file.read(4) != b"GGUF":
                raise InputError(
                    f"{path} is no GGUF file.",
                    "Download it again if it should be one. Other formats need a command in --setups.",
                )
            with suppress(struct.error, KeyError, ValueError):
                _, _, keys = struct.unpack("<IQQ", file.read(20))
                for _ in range(min(keys, _MOST_KEYS)):
                    key = _value(file, _TEXT)
                    facts[key] = _value(file, _number(file, "I"))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.", "Check the path.") from None
    return facts


def _value(file: BinaryIO, kind: int) -> object:
    if kind == _TEXT:
        if (length := _number(file, "Q")) > _LONGEST_TEXT:
            raise ValueError
        return file.read(length).decode(errors="replace")
    if kind == _LIST:
        inner, length = _number(file, "I"), _number(file, "Q")
        if inner == _LIST or length > _LONGEST_LIST:
            raise ValueError
        return [_value(file, inner) for _ in range(length)]
    return _number(file, _NUMBERS[kind])


def _number(file: BinaryIO, code: str) -> int:
    number: int = struct.unpack(f"<{code}", file.read(struct.calcsize(f"<{code}")))[0]
    return number
