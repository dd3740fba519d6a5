"""Publishing: read the stored runs, make every page, and only then touch the docs folder."""

import gc
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench.calibration.records import find_report
from bench.core.errors import InputError
from bench.site.config import find_config, write_config
from bench.site.folder import Changes, generated_files, write_files
from bench.site.pages import render
from bench.site.results import read_runs
from bench.site.text import counted, natural
from bench.store.run import list_runs
from bench.suite.loader import load_suite, shipped_suites
from bench.suite.model import Suite


@dataclass(frozen=True)
class Published:
    docs: Path
    config: Path
    """The `mkdocs.yml` that was found or made."""
    runs: int
    changes: Changes
    notices: list[str]


def latest_suite() -> Suite:
    """The latest shipped version that is ranked."""
    suites = (load_suite(name) for name in shipped_suites())
    return max((suite for suite in suites if suite.ranked), key=lambda suite: natural(suite.version))


def publish(suite: Suite, *, results: Path, docs: Path) -> Published:
    """Write the site's pages for the runs of `suite` into `docs`, and a `mkdocs.yml` if there is none."""
    _check_folders(results, docs)
    config = find_config(docs)
    if config and config.holds(docs):
        _check_folders(results, config.folder("docs_dir", "docs"))
    folders = list_runs(results)
    with _collector_paused():
        runs = read_runs([folder for folder in folders if folder.suite == suite.version])
        if not runs and any(name.startswith("runs/") for name in generated_files(docs)):
            raise InputError(
                f"{results} holds no run of suite {suite.version}, so the site would lose all its runs.",
                f"Nothing was changed. Check --results and --suite, or to empty it, delete {docs / 'runs'}.",
            )
        changes = write_files(docs, render(suite, runs, find_report(results)))

    others = Counter(folder.suite for folder in folders if folder.suite != suite.version)
    notices = [
        f"Left out: {counted(number, 'run')} of suite {version}. --suite chooses the suite to publish."
        for version, number in others.items()
    ]
    notices += config.advice(docs) if config else []
    return Published(docs, config.path if config else write_config(docs), len(runs), changes, notices)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """The collector would walk the verdicts again and again, and they hold no cycles."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()


def _check_folders(results: Path, docs: Path) -> None:
    for folder in (results, docs):
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder} is a file, not a folder.", "Check --results and --docs.")
    # MkDocs publishes every file in its folder.
    if results.resolve().is_relative_to(docs.resolve()):
        raise InputError(
            f"{results} lies inside {docs}, so the site would hold the replies and server addresses.",
            "Give --docs a folder of its own, such as docs.",
        )
    if Path.cwd().is_relative_to(docs.resolve()):
        raise InputError(
            f"{docs} holds the current folder, so the site would hold every file here.",
            "Give --docs a folder of its own, such as docs.",
        )
