"""The append-only files of a run. A crash can tear their last line, and nothing else."""

import codecs
import logging
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Generic, TypeVar

from pydantic import BaseModel, ValidationError

from bench.core.errors import InputError

log = logging.getLogger("bench")

Line = TypeVar("Line", bound=BaseModel)


class Journal(Generic[Line]):
    """A JSON Lines file of one kind of record. Only the holder of the run's lock appends."""

    def __init__(self, path: Path, kind: type[Line]) -> None:
        self.path = path
        self._kind = kind
        self._descriptor: int | None = None

    def scan(self) -> Iterator[tuple[int, Line]]:
        """Each whole record with its offset. Damaged lines are passed over, never removed."""
        offset = 0
        with suppress(FileNotFoundError), self.path.open("rb", buffering=2**20) as file:
            for number, line in enumerate(file, 1):
                try:
                    if not line.isspace():
                        yield offset, self._parse(line)
                except ValidationError as error:
                    self._report(number, error)
                offset += len(line)

    def read(self, offset: int) -> Line:
        with self.path.open("rb") as file:
            file.seek(offset)
            return self._parse(file.readline())

    def append(self, record: Line) -> int:
        """Returns the record's offset. Once it has, the record survives the end of this process."""
        descriptor = self._descriptor or self._open()
        line = memoryview(f"{record.model_dump_json(exclude_none=True)}\n".encode())
        offset = os.lseek(descriptor, 0, os.SEEK_END)
        try:
            while line:
                line = line[os.write(descriptor, line) :]
        except OSError as error:
            os.ftruncate(descriptor, offset)
            raise OSError(error.errno, error.strerror, str(self.path)) from None
        return offset

    def sync(self) -> None:
        """Make what was appended survive a power cut too."""
        if self._descriptor is not None:
            os.fsync(self._descriptor)

    def close(self) -> None:
        if self._descriptor is not None:
            self.sync()
            os.close(self._descriptor)
            self._descriptor = None

    def clear(self) -> None:
        self.close()
        self.path.unlink(missing_ok=True)

    def _parse(self, line: bytes) -> Line:
        return self._kind.model_validate_json(line.removeprefix(codecs.BOM_UTF8))

    def _report(self, number: int, error: ValidationError) -> None:
        if any(problem["loc"] == ("format",) for problem in error.errors()):
            raise InputError(f"{self.path} was written by a newer version.", "Upgrade bench.") from None
        log.warning("Line %d of %s is torn or damaged, and was passed over.", number, self.path)

    def _open(self) -> int:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        ignore = self.path.with_name(".gitignore")
        if not ignore.exists() or not ignore.stat().st_size:
            ignore.write_text("# Replies are large, and those to GPQA must not be published.\n*\n")
        descriptor = self._descriptor = os.open(self.path, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o666)
        size = os.fstat(descriptor).st_size
        if size and os.pread(descriptor, 1, size - 1) != b"\n":
            self._mend_last_line(descriptor, size)
        return descriptor

    def _mend_last_line(self, descriptor: int, size: int) -> None:
        with self.path.open("rb") as file:
            last = next(line for line in file if not line.endswith(b"\n"))
        try:
            self._parse(last)
            os.write(descriptor, b"\n")
        except ValidationError:
            os.ftruncate(descriptor, size - len(last))
