"""From a task's entry to checked local files: out of the mirror, the cache or the network."""

import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import BaseModel

from bench.core.errors import InputError
from bench.core.files import cache_dir
from bench.datasets import Progress
from bench.datasets.pins import Inspection, file_sha256, inspect, unpack
from bench.suite.model import Source, SourceFile, Suite, TaskSpec


class DataFile(BaseModel):
    """A file that items or a grader were read from."""

    repository: str | None = None
    """Empty for a local file."""
    revision: str | None = None
    path: str
    sha256: str
    """The hash seen."""
    pinned: bool = True


@dataclass
class TaskData:
    paths: dict[str, Path] = field(default_factory=dict)
    files: list[DataFile] = field(default_factory=list)


def fetch_task(suite: Suite, spec: TaskSpec, progress: Progress | None = None) -> TaskData:
    if spec.file is not None:
        if not spec.file.is_file():
            raise InputError(
                f"The items of task {spec.name} should be in {spec.file}, but there is no such file.",
                "Correct `file` in the suite file. It is relative to that file's folder.",
            )
        own = DataFile(path=spec.file.name, sha256=file_sha256(spec.file))
        return TaskData({own.path: spec.file}, [own])
    data = TaskData()
    for source in (suite.sources[name] for name in spec.sources):
        for pin in source.files:
            path, seen = _obtain(source, pin, progress)
            if pin.members:
                folder = (cache_dir() / "unpacked" / _folder(source) / source.revision / pin.path).parent
                unpack(path, seen.members, folder)
                path = folder
            data.paths[pin.path] = path
            data.files.append(
                DataFile(
                    repository=source.repository,
                    revision=source.revision,
                    path=pin.path,
                    sha256=seen.sha256,
                    pinned=seen.difference is None,
                )
            )
    return data


def local_path(source: Source, pin: SourceFile) -> Path:
    """Where the file is read from, whether or not it is there yet."""
    if mirror := os.environ.get("BENCH_MIRROR"):
        return Path(mirror).expanduser().absolute() / _folder(source) / pin.path
    return cache_dir() / "data" / _folder(source) / source.revision / pin.path


def _folder(source: Source) -> str:
    return f"github/{source.repository}" if source.host == "github" else source.repository


def _obtain(source: Source, pin: SourceFile, progress: Progress | None) -> tuple[Path, Inspection]:
    path, label = local_path(source, pin), f"{source.repository}/{pin.path}"

    def accept(candidate: Path) -> Inspection:
        seen = inspect(candidate, pin)
        if seen.difference and os.environ.get("BENCH_ALLOW_UNPINNED", "").lower() not in ("1", "true", "yes"):
            raise InputError(
                f"{label} differs from its pin: {seen.difference}.",
                "Use the original file, or set BENCH_ALLOW_UNPINNED=1 for a score that carries a caveat.",
            )
        return seen

    if os.environ.get("BENCH_MIRROR"):
        if not path.is_file():
            raise InputError(f"The mirror lacks {path}.", "Copy the file there, or unset BENCH_MIRROR.")
        return path, accept(path)
    with suppress(FileNotFoundError, InputError):  # A damaged copy in the cache is fetched again.
        return path, accept(path)

    from bench.datasets.download import download, hf_endpoint

    if source.host == "github":
        endpoint = os.environ.get("BENCH_GITHUB_ENDPOINT") or "https://raw.githubusercontent.com"
        url = f"{endpoint.rstrip('/')}/{source.repository}/{source.revision}/{pin.path}"
    else:
        url = f"{hf_endpoint()}/datasets/{source.repository}/resolve/{source.revision}/{pin.path}"
    download(url, path, label=label, progress=progress, check=accept)
    return path, accept(path)
