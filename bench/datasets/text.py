"""The lines of a user's text file, however it was saved or compressed."""

import gzip
import io
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO

from bench.core.errors import InputError
from bench.core.text import MAX_BYTES, Notify, decoded, log_notice

MAX_LINE_CHARACTERS = 2**24

_BLOCK_BYTES = 2**20
_NOT_TEXT_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1")
_SAVE_AS_TEXT = "Save it as JSON Lines in UTF-8. Items may also be CSV or .xlsx."


def read_lines(
    path: Path, encoding: str | None = None, *, max_characters: int = MAX_BYTES, notify: Notify = log_notice
) -> Iterator[str]:
    """Each line, ending in a plain line feed. The file may be gzipped, or a pipe."""
    try:
        with ExitStack() as stack:
            file: IO[bytes] = stack.enter_context(path.open("rb"))
            if not file.seekable():
                file = _copied(path, file, stack.enter_context(tempfile.TemporaryFile()))
            if _start(file).startswith(b"\x1f\x8b"):
                file = io.BufferedReader(stack.enter_context(gzip.GzipFile(fileobj=file, mode="rb")))
            if _start(file) in _NOT_TEXT_STARTS:
                raise InputError(
                    f"{path} is a workbook, an archive or a Parquet file, not text.", _SAVE_AS_TEXT
                )
            text = stack.enter_context(decoded(file, path, encoding, notify))
            yield from _checked(path, text, max_characters)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is a damaged gzip file: {error}.", "Copy or compress it again.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.", "Check the path.") from None


def _copied(path: Path, pipe: IO[bytes], copy: IO[bytes]) -> IO[bytes]:
    """Finding the encoding takes a pass of its own, and a pipe can be read only once."""
    while block := pipe.read(_BLOCK_BYTES):
        if copy.tell() + copy.write(block) > MAX_BYTES:
            raise InputError(f"{path} has more than {MAX_BYTES:,} bytes.", "Split it.")
    copy.seek(0)
    return copy


def _start(file: IO[bytes]) -> bytes:
    start = file.read(4)
    file.seek(0)
    return start


def _checked(path: Path, file: io.TextIOWrapper, max_characters: int) -> Iterator[str]:
    total = 0
    for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_CHARACTERS + 1), ""), start=1):
        total += len(line)
        if len(line) > MAX_LINE_CHARACTERS:
            raise InputError(
                f"{path}, line {number} has more than {MAX_LINE_CHARACTERS:,} characters.",
                "Put each row on a line of its own.",
            )
        if total > max_characters:
            raise InputError(f"{path} has more than {max_characters:,} characters.", "Split it.")
        if "\0" in line:
            raise InputError(f"{path}, line {number} holds a zero byte, so it is not text.", _SAVE_AS_TEXT)
        # Files that were joined end to end have a byte order mark at each seam.
        yield line.lstrip("\ufeff")
