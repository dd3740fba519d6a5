"""Finding and reading a suite file."""

import re
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from bench.core.errors import InputError, first_problem, shortened, suggest
from bench.core.files import shipped
from bench.core.text import read_text
from bench.suite.combining import combine
from bench.suite.model import Suite, SuiteFile, TaskSpec

MAX_BYTES = 1_000_000
MAX_DEPTH, MAX_FILES = 8, 32
"""Of `extends`."""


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
    return _load(suite_path(name), str(name), [], {})


def _load(path: Path, name: str, above: list[Path], loaded: dict[Path, Suite]) -> Suite:
    """`above` are the files that lead here by `extends`, and `loaded` those that have been read."""
    real = path.resolve()
    if real in above:
        circle = " extends ".join(each.name for each in (*above[above.index(real) :], real))
        raise InputError(f"The suite files go round in a circle: {circle}.", "Take out one `extends`.")
    if real in loaded:
        return loaded[real]
    if len(above) > MAX_DEPTH or len(above) + len(loaded) >= MAX_FILES:
        raise InputError(
            f"The suite file {above[0].name} extends others more than {MAX_DEPTH} deep, "
            f"or takes more than {MAX_FILES} files in all.",
            "List the tasks in fewer files.",
        )
    try:
        own = _read(path, name)
        paths = [_base_path(base, path.parent, name) for base in own.extends]
        bases = [_load(each, str(each), [*above, real], loaded) for each in paths]
        suite = combine(own, bases, name)
    except ValidationError as error:
        problem = first_problem(error)
        is_misplaced = re.match(r"(tasks|sources)\b.*\.(extends|without): unknown", problem)
        raise InputError(
            f"The suite file {name} is wrong: {problem}.",
            "Move that line to the top of the file, above the first line in square brackets."
            if is_misplaced
            else "Correct it; the manual's pages on own tasks and on combining suites list the keys.",
        ) from None
    loaded[real] = suite.model_copy(update={"path": path})
    return loaded[real]


def _read(path: Path, name: str) -> SuiteFile:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"The suite file {name} is over 1 MB.", "Items go in files of their own.")
    text = read_text(path, "utf-8" if path.parent == shipped("suites") else None)
    try:
        own = SuiteFile.model_validate(tomllib.loads(text))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(
            f"The suite file {name} is not valid TOML: {error}.",
            "Correct that line. Text needs straight quotes, and a path needs / between its parts.",
        ) from None
    tasks = tuple(
        task.model_copy(
            update={"folder": path.parent, "file": task.file and path.parent / task.file.expanduser()}
        )
        for task in own.tasks
    )
    return own.model_copy(update={"tasks": tasks})


def _base_path(base: str, folder: Path, name: str) -> Path:
    known = shipped_suites()
    if path := known.get(base.strip().lower()):
        return path
    with suppress(OSError, RuntimeError):  # A name that is too long, or a home folder of nobody.
        if (path := folder / Path(base.strip()).expanduser()).is_file():
            return path
    raise InputError(
        f"The suite file {name} extends '{shortened(base)}', which is no shipped suite and no file.",
        f"{suggest(base, list(known))} Or give a file's path, relative to {folder}.",
    )


def choose_tasks(suite: Suite, names: Sequence[str] | None) -> list[TaskSpec]:
    """The named tasks in the suite's order, or all of them. A name may be a list with commas."""
    wanted = {part.strip().casefold() for name in names or () for part in name.split(",")}
    known = [task.name for task in suite.tasks]
    if unknown := sorted(wanted - {name.casefold() for name in known}):
        raise InputError(f"Suite {suite.version} has no task '{unknown[0]}'.", suggest(unknown[0], known))
    return [task for task in suite.tasks if not wanted or task.name.casefold() in wanted]
