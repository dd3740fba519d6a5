"""What this machine remembers of the runs that its user made: their suite file and their servers.

It is kept in the cache and not with the results. Results may be a stranger's, and must neither choose a
file for bench to read nor a host to send the user's key to.
"""

from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, ValidationError

from bench.core.errors import InputError
from bench.core.files import cache_dir, digest, write_atomically
from bench.store.run import Run
from bench.suite.loader import load_suite, shipped_suites
from bench.suite.model import Suite
from bench.tasks.registry import is_shipped


class _Note(BaseModel):
    suite_file: Path | None = None
    base_urls: list[str] = []


def remember(run: Run, suite: Suite, base_urls: list[str] | None = None) -> None:
    """`base_urls` are servers that the user has named. Without them, those noted before stay."""
    old = _read(run)
    if (note := _Note(suite_file=suite.path, base_urls=base_urls or old.base_urls)) != old:
        with suppress(OSError):  # Without the note, the user only has to name the suite or the server again.
            write_atomically(_path(run), note.model_dump_json())


def named_before(run: Run, base_url: str) -> bool:
    return base_url in _read(run).base_urls


def suite_of(run: Run, name: str | Path | None = None) -> Suite:
    """The suite `name`, or else the one that the run was made with. One with own code has to be named."""
    if name not in (None, run.suite) or run.suite in shipped_suites():
        return load_suite(name or run.suite)
    if (path := _read(run).suite_file) and path.is_file():
        suite = load_suite(path)
        if suite.version == run.suite and all(map(is_shipped, suite.tasks)):
            return suite
    raise InputError(
        f"The run {run.name} belongs to the suite {run.suite}, which is not shipped.",
        "Name its file with --suite FILE.",
    )


def _path(run: Run) -> Path:
    return cache_dir() / "runs" / f"{digest(str(run.path.resolve()))}.json"


def _read(run: Run) -> _Note:
    try:
        return _Note.model_validate_json(_path(run).read_bytes())
    except (OSError, ValidationError):
        return _Note()
