"""Turning a user's file into text. chardet names the encoding, and Python decodes it."""

import codecs
import io
import logging
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from bench.core.errors import InputError

MAX_BYTES = 2**32
MAX_SMALL_FILE_BYTES = 10_000_000

Notify = Callable[[str], None]
log_notice: Notify = logging.getLogger("bench").info

# With all of chardet's encodings to choose from, a short Western file is often taken for a rare one.
_CANDIDATES = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256"),
    *("mac_roman", "gb18030", "cp932", "cp949"),
)
_BLOCK_BYTES = 2**16
_SAMPLE_BYTES = 2**14
_OTHER_SCRIPT = re.compile(rb"[\x80-\xff]{3}")
_REMEDY = "save the file as UTF-8. For a task's items, the task's `encoding` key can name the right one."


def read_text(path: Path, encoding: str | None = None) -> str:
    """A small file that a user saved, with plain line feeds and no byte order mark. It may be a pipe."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_SMALL_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.", "Check the path.") from None
    if len(data) > MAX_SMALL_FILE_BYTES:
        raise InputError(f"{path} is over {MAX_SMALL_FILE_BYTES // 10**6} MB.", "Check the path.")
    with decoded(io.BytesIO(data), path, encoding) as text:
        return text.read().lstrip("\ufeff")


@contextmanager
def decoded(
    file: IO[bytes], path: Path, encoding: str | None = None, notify: Notify = log_notice
) -> Iterator[io.TextIOWrapper]:
    """`file` as text. Without `encoding` it is read twice, and `notify` hears of any encoding but UTF-8."""
    if encoding is None:
        sample = _sample(file)
        encoding = _detected(sample) if sample else "utf-8"
        if not codecs.lookup(encoding).name.startswith("utf-8"):
            notify(_notice(path, encoding, sample))
    try:
        with io.TextIOWrapper(file, encoding) as text:
            yield text
    except UnicodeError:
        raise InputError(
            f"{path} is cut off, or not all of it is in the encoding {encoding}.", f"Check it, and {_REMEDY}"
        ) from None


def _sample(file: IO[bytes]) -> bytes:
    """The first passages that are not plain ASCII, however far into the file they are."""
    sample = b""
    while len(sample) < _SAMPLE_BYTES and file.tell() < MAX_BYTES and (block := file.read(_BLOCK_BYTES)):
        if b"\0" in block:
            # UTF-16 or UTF-32. chardet takes the byte order that gives more letters, and JSON has few.
            sample += re.sub(rb"[ -~]", b"a", block)
        elif not block.isascii():
            # Much ASCII outweighs a word in another script, but a lone accent is told by the words around it.
            kept = 4 if _OTHER_SCRIPT.search(block) else 32
            sample += re.sub(rb"(?<=[\t-~]{%d})[\t-~]+(?=[\t-~]{%d})" % (kept, kept), b"", block)
    file.seek(0)
    # To chardet, a lone carriage return speaks for Mac Roman, whatever the words are.
    return sample.replace(b"\r", b"\n")


def _detected(sample: bytes) -> str:
    import chardet

    return chardet.detect(sample, include_encodings=_CANDIDATES)["encoding"] or "utf-8"


def _notice(path: Path, encoding: str, sample: bytes) -> str:
    """It quotes a word, because a few bytes can fit several encodings and only the user knows the word."""
    word = re.search(r"\w{0,20}[^\0-\x7f\ufeff]\w{0,20}", sample.decode(encoding, "ignore"))
    check = f", which gives {word[0]!r}. If that is wrong, {_REMEDY}" if word and b"\0" not in sample else "."
    return f"{path} is read as {encoding}{check}"
