"""Finding and reading a suite file."""

import tomllib
from collections.abc import Sequence
from pathlib import Path

from pydantic import ValidationError

from bench.core.errors import InputError, first_problem, suggest
from bench.core.files import shipped
from bench.core.text import read_text
from bench.suite.model import Suite, TaskSpec

MAX_BYTES = 1_000_000


def shipped_suites() -> dict[str, Path]:
    return {path.stem: path for path in sorted(shipped("suites").glob("*.toml"))}


def suite_path(name: str | Path) -> Path:
    known = shipped_suites()
    path = known.get(str(name).lower()) or Path(name).expanduser()
    if not path.is_file():
        raise InputError(
            f"There is no suite {name}.", f"Give the path of a suite file, or one of: {', '.join(known)}."
        )
    return path.absolute()


def load_suite(name: str | Path) -> Suite:
    """A shipped suite by its name, or a suite file. The paths of item files come back absolute."""
    path = suite_path(name)
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"The suite file {name} is over 1 MB.", "Items go in files of their own.")
    text = read_text(path, "utf-8" if path.parent == shipped("suites") else None)
    try:
        suite = Suite.model_validate(tomllib.loads(text))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(
            f"The suite file {name} is not valid TOML: {error}.",
            "Correct that line. Text needs straight quotes, and a path needs / between its parts.",
        ) from None
    except ValidationError as error:
        raise InputError(
            f"The suite file {name} is wrong: {first_problem(error)}.",
            "Correct it; the manual's page on own tasks lists the keys.",
        ) from None
    tasks = tuple(
        task.model_copy(
            update={"folder": path.parent, "file": task.file and path.parent / task.file.expanduser()}
        )
        for task in suite.tasks
    )
    return suite.model_copy(update={"tasks": tasks, "path": path})


def choose_tasks(suite: Suite, names: Sequence[str] | None) -> list[TaskSpec]:
    """The named tasks in the suite's order, or all of them. A name may be a list with commas."""
    wanted = {part.strip().casefold() for name in names or () for part in name.split(",")}
    known = [task.name for task in suite.tasks]
    if unknown := sorted(wanted - {name.casefold() for name in known}):
        raise InputError(f"Suite {suite.version} has no task '{unknown[0]}'.", suggest(unknown[0], known))
    return [task for task in suite.tasks if not wanted or task.name.casefold() in wanted]
