"""Holding a file against its pin. What was seen is remembered, so gigabytes are read only once."""

import hashlib
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

from bench.core.errors import InputError, some
from bench.core.files import cache_dir, digest, write_atomically
from bench.suite.model import SourceFile

MAX_MEMBER_BYTES = 200_000_000


class Inspection(BaseModel):
    sha256: str
    difference: str | None = None
    """How the file differs from its pin."""
    members: dict[str, str] = {}
    """The hashes seen, for the pinned members of a zip file."""


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def inspect(path: Path, pin: SourceFile) -> Inspection:
    """Raises `InputError` for a file that cannot be used at all."""
    status = path.stat()
    # Not the name, so that what was seen of a download still holds after it is renamed.
    stamp = [str(path.parent), status.st_ino, status.st_size, status.st_mtime_ns, pin.model_dump()]
    memo = cache_dir() / "inspected" / f"{digest(stamp)}.json"
    with suppress(FileNotFoundError, ValueError):
        return Inspection.model_validate_json(memo.read_bytes())
    seen = Inspection(sha256=file_sha256(path))
    if pin.members:
        seen.members = {name: hashlib.sha256(_member(path, name)).hexdigest() for name in pin.members}
        if changed := [name for name in pin.members if seen.members[name] != pin.members[name]]:
            seen.difference = f"it holds another {some(changed)}"
    elif pin.sha256:
        if seen.sha256 != pin.sha256:
            seen.difference = f"its sha256 starts with {seen.sha256[:12]}, not {pin.sha256[:12]}"
    elif (rows := _parquet_rows(path, pin)) != pin.rows:
        seen.difference = f"it has {rows:,} rows, not {pin.rows:,}"
    write_atomically(memo, seen.model_dump_json())
    return seen


def unpack(path: Path, members: dict[str, str], folder: Path) -> None:
    """Make `folder` hold the members of the zip file with these hashes."""
    for name, sha256 in members.items():
        target = folder / name
        if not (target.is_file() and file_sha256(target) == sha256):
            write_atomically(target, _member(path, name))


def unusable(path: Path, why: object) -> InputError:
    return InputError(f"{path} cannot be used: {why}.", "Replace the file, or delete it to fetch it again.")


def _member(path: Path, name: str) -> bytes:
    try:
        with zipfile.ZipFile(path) as archive:
            if archive.getinfo(name).file_size > MAX_MEMBER_BYTES:
                raise unusable(path, f"its {name} is over 200 MB")
            return archive.read(name)
    except KeyError:
        raise unusable(path, f"it lacks {name}") from None
    except (zipfile.BadZipFile, zlib.error) as error:
        raise unusable(path, error) from None


def _parquet_rows(path: Path, pin: SourceFile) -> int:
    import pyarrow.parquet

    try:
        table = pyarrow.parquet.ParquetFile(path)
    except ValueError:
        raise unusable(path, "it is not a Parquet file") from None
    if missing := [column for column in pin.columns if column not in table.schema_arrow.names]:
        raise unusable(path, f"it lacks the column {some(missing)}")
    return int(table.metadata.num_rows)
