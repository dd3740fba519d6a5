"""Reads LiveCodeBench's rows. One may pass 100 MB, nearly all private tests, so those come one at a time.

Private tests are a JSON list, or base64 of zlib of a pickle of that text. The pickle is never loaded:
it must hold a single string, whose bytes follow a short header.
"""

import binascii
import codecs
import json
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

from bench.core.errors import InputError
from bench.sandbox.judge import CodeTest

MOST_BYTES_OF_TESTS = 2 << 30
"""All private tests of one problem, decompressed."""
MOST_BYTES_AT_ONCE = 256 << 20
"""One test, or a row apart from its compressed tests."""

_CHUNK_BYTES = 1 << 16
_COLUMNS = "question_id question_content platform contest_date difficulty starter_code metadata"
_TEST_COLUMNS = ("public_test_cases", "private_test_cases")
# Inside a JSON string a quote has a backslash before it, so this matches only the column's name.
_COMPRESSED = re.compile(rb'(?<!\\)"private_test_cases"\s{0,9}:\s{0,9}"(?=[A-Za-z0-9])')
_LONGEST_MATCH = 64
_PICKLE_START = re.compile(rb"\x80[\x02-\x05](?:\x95.{8})?(?:\x8c(.)|X(.{4})|\x8d(.{8}))", re.DOTALL)
_PICKLE_END = re.compile(rb"(?:\x95.{8})?(?:\x94|q\x00)?\.", re.DOTALL)
_PUNCTUATION = re.compile(r"\s*([\[,]?)\s*")


@dataclass(frozen=True)
class Problem:
    path: Path
    offset: int
    length: int
    fields: dict[str, str]
    """The row's columns. Compressed private tests are left out."""
    function: str | None
    """What to call, or None for a problem on standard input."""
    compressed: range
    """Where in the file the compressed private tests are."""

    def public_tests(self) -> list[CodeTest]:
        with _errors(self.path, self.offset):
            return list(_tests([self.fields["public_test_cases"]]))

    def tests(self) -> Iterator[CodeTest]:
        """The public tests, then the private ones. Those are read only if a solution gets to them."""
        with _errors(self.path, self.offset):
            public, private = (self.fields[column] for column in _TEST_COLUMNS)
            yield from _tests([public])
            if self.compressed:
                yield from _tests(_unpickled(_inflated(_decoded(self.path, self.compressed))))
            elif private:
                yield from _tests([private])


def read_problems(path: Path) -> Iterator[Problem]:
    with path.open("rb", buffering=_CHUNK_BYTES) as file:
        size = path.stat().st_size
        while file.tell() < size:
            if problem := _read_row(file, path):
                yield problem


def read_problem(path: Path, offset: int, length: int) -> Problem:
    with _errors(path, offset), path.open("rb", buffering=_CHUNK_BYTES) as file:
        file.seek(offset)
        problem = _read_row(file, path)
        if problem is None or problem.length != length:
            raise ValueError("the file has changed since it was indexed")
        return problem


@contextmanager
def _errors(path: Path, offset: int) -> Iterator[None]:
    try:
        yield
    except (ValueError, OSError, RecursionError, zlib.error) as error:
        # This can become a verdict's reason, which is published, so it leaves out the user's folders.
        why = getattr(error, "strerror", error)
        raise InputError(
            f"The problem at byte {offset} of {path.name} cannot be read: {why}.",
            "Delete the file from the cache and run `bench fetch`, or mend the copy in BENCH_MIRROR.",
        ) from error


def _read_row(file: BinaryIO, path: Path) -> Problem | None:
    """Read one line, and step over its compressed tests. None for a blank line."""
    offset = file.tell()
    row, compressed = bytearray(), range(0)
    with _errors(path, offset):
        while not row.endswith(b"\n") and (chunk := file.readline(_CHUNK_BYTES)):
            searched = max(len(row) - _LONGEST_MATCH, 0)
            row += chunk
            _check_size(len(row))
            if not compressed and (found := _COMPRESSED.search(row, searched)):
                del row[found.end() :]
                compressed = _skip_string(file, offset + len(row))
        if not row.strip():
            return None
        fields = json.loads(row)
        for column in (*_COLUMNS.split(), *_TEST_COLUMNS):
            _text(fields, column)
        metadata = json.loads(fields["metadata"] or "{}")
        is_call = isinstance(metadata, dict) and metadata.get("func_name") is not None
        function = _text(metadata, "func_name") if is_call else None
    return Problem(path, offset, file.tell() - offset, fields, function, compressed)


def _skip_string(file: BinaryIO, start: int) -> range:
    file.seek(start)
    while chunk := file.read(_CHUNK_BYTES):
        if (quote := chunk.find(b'"')) >= 0:
            return range(start, file.seek(quote - len(chunk), 1))
    raise ValueError("the file ends inside its private tests")


def _decoded(path: Path, span: range) -> Iterator[bytes]:
    rest = b""
    with path.open("rb") as file:
        file.seek(span.start)
        for position in span[::_CHUNK_BYTES]:
            text = rest + file.read(min(_CHUNK_BYTES, span.stop - position))
            # Some JSON writers escape the slash.
            text = text.replace(b"\\", b"")
            whole = len(text) // 4 * 4
            yield binascii.a2b_base64(text[:whole], strict_mode=True)
            rest = text[whole:]


def _inflated(chunks: Iterable[bytes]) -> Iterator[bytes]:
    inflater = zlib.decompressobj()
    for chunk in chunks:
        while data := inflater.decompress(inflater.unconsumed_tail + chunk, _CHUNK_BYTES):
            chunk = b""
            yield data
    if not inflater.eof:
        raise ValueError("its private tests are cut short")


def _unpickled(chunks: Iterator[bytes]) -> Iterator[str]:
    head = b""
    while len(head) < _LONGEST_MATCH and (chunk := next(chunks, b"")):
        head += chunk
    start = _PICKLE_START.match(head)
    if not start:
        raise ValueError("its private tests are not a pickle of one string")
    left = int.from_bytes(start[1] or start[2] or start[3], "little")
    if left > MOST_BYTES_OF_TESTS:
        raise ValueError(f"its private tests pass the limit of {MOST_BYTES_OF_TESTS >> 30} GiB")
    decoder, end = codecs.getincrementaldecoder("utf-8")("surrogatepass"), b""
    for chunk in chain([head[start.end() :]], chunks):
        text, end = chunk[:left], end + chunk[left:]
        left -= len(text)
        if len(end) > _LONGEST_MATCH:
            break
        yield decoder.decode(text)
    if not _PICKLE_END.fullmatch(end):
        raise ValueError("its private tests are not a pickle of one string")


def _tests(pieces: Iterable[str]) -> Iterator[CodeTest]:
    """The elements of a JSON list that arrives in pieces."""
    decoder = json.JSONDecoder()
    waiting: list[str] = []
    size, enough, allowed = 0, 0, "["
    for piece in chain(pieces, [None]):
        if piece is not None:
            waiting.append(piece)
            size += len(piece)
            _check_size(size)
            # A test ends with a brace. Where its data has braces too, doubling keeps the work linear.
            if "}" not in piece or size < enough:
                continue
        text, at = "".join(waiting), 0
        waiting.clear()
        while (mark := _PUNCTUATION.match(text, at)) and mark[1] == allowed:
            if text.find("}", mark.end()) < 0:
                break
            try:
                test, at = decoder.raw_decode(text, mark.end())
            except json.JSONDecodeError:
                break
            allowed = ","
            yield CodeTest(_text(test, "input"), _text(test, "output"))
        waiting.append(text := text[at:])
        size, enough = len(text), 2 * len(text)
    if "".join(text[:_LONGEST_MATCH].split()) != ("[]" if allowed == "[" else "]"):
        raise ValueError("its tests are not a JSON list")


def _text(record: Any, key: str) -> str:
    value = record.get(key) if isinstance(record, dict) else None
    if not isinstance(value, str):
        raise ValueError(f"it has no text named {key}")
    return value


def _check_size(size: int) -> None:
    if size > MOST_BYTES_AT_ONCE:
        raise ValueError(f"a part of it passes the limit of {MOST_BYTES_AT_ONCE >> 20} MiB")
