"""The lines of a user's text file, however it was saved or compressed."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from bench.core.errors import InputError

MAX_LINE_CHARACTERS = 2**24
MAX_FILE_CHARACTERS = 2**32

_STRAY_BYTE = re.compile("[\udc80-\udcff]")
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1")
_SAVE_AS_TEXT = "Save it as JSON Lines or CSV, in UTF-8."


def read_lines(path: Path, *, max_characters: int = MAX_FILE_CHARACTERS) -> Iterator[str]:
    """Each line, ending in a plain line feed. Reads the file once, so it may be a pipe."""
    try:
        with ExitStack() as stack:
            file = stack.enter_context(path.open("rb"))
            if file.peek(2).startswith(b"\x1f\x8b"):
                file = io.BufferedReader(stack.enter_context(gzip.GzipFile(fileobj=file)))
            encoding = _encoding(path, file.peek(4)[:4])
            errors = "surrogateescape" if encoding == "utf-8" else "strict"
            yield from _checked(path, io.TextIOWrapper(file, encoding, errors), max_characters)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is a damaged gzip file: {error}.", "Copy or compress it again.") from None
    except UnicodeError:
        raise InputError(f"{path} is cut off or has an unknown encoding.", _SAVE_AS_TEXT) from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.", "Check the path.") from None


def _encoding(path: Path, start: bytes) -> str:
    if start in _WORKBOOK_STARTS:
        raise InputError(f"{path} is a workbook, an archive or a Parquet file, not text.", _SAVE_AS_TEXT)
    if start in (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE):
        return "utf-32"
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    zeros = [byte == 0 for byte in start[:2]]
    return "utf-16-le" if zeros == [False, True] else "utf-16-be" if zeros == [True, False] else "utf-8"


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
        yield line.lstrip("\ufeff") if line.isascii() else _recoded(line).lstrip("\ufeff")


def _recoded(line: str) -> str:
    """Bytes that are not UTF-8 are Windows-1252, which is what spreadsheets write."""
    return _STRAY_BYTE.sub(lambda stray: bytes([ord(stray[0]) - 0xDC00]).decode("cp1252"), line)
