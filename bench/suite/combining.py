"""`extends` and `without`: a suite that takes its tasks from others."""

from collections.abc import Sequence

from bench.core.errors import InputError, some, suggest
from bench.suite.model import Source, Suite, SuiteFile, TaskSpec


def combine(own: SuiteFile, bases: Sequence[Suite], name: str) -> Suite:
    """The tasks of `bases` that `own` keeps, then its own. `name` is the file's, for messages."""
    if any(base.version.casefold() == own.version.casefold() for base in bases):
        raise InputError(
            f"The suite file {name} calls itself {own.version}, as does the suite that it extends.",
            "Give it a `version` of its own, so that their scores are kept apart.",
        )
    dropped = _dropped(own.without, [task for base in bases for task in base.tasks], name)
    tasks: dict[str, TaskSpec] = {}
    sources = dict(own.sources)
    for base in bases:
        for task in base.tasks:
            if task not in dropped:
                _add_task(tasks, task, name)
                _add_sources(sources, {key: base.sources[key] for key in task.sources}, name)
    categories = {task.category.casefold(): task.category for task in tasks.values()}
    for task in own.tasks:
        # Else `category = "math"` would open a second category beside Math, and double its share.
        category = categories.get(task.category.casefold(), task.category)
        _add_task(tasks, task.model_copy(update={"category": category}), name)
        for base in bases:
            sources = {key: base.sources[key] for key in task.sources if key in base.sources} | sources
    if not tasks:
        raise InputError(f"The suite file {name} leaves out every task.", "Take some out of `without`.")
    return Suite(
        version=own.version,
        description=own.description or (_description(own, bases) if bases else ""),
        ranked=all(base.ranked for base in bases) if own.ranked is None else own.ranked,
        tasks=tuple(tasks.values()),
        sources=sources,
    )


def _dropped(without: Sequence[str], tasks: Sequence[TaskSpec], name: str) -> list[TaskSpec]:
    dropped = []
    for typed in without:
        word = typed.strip().casefold()
        found = [task for task in tasks if task.name.casefold() == word]
        found = found or [task for task in tasks if task.category.casefold() == word]
        if not found:
            known = [*(task.name for task in tasks), *dict.fromkeys(task.category for task in tasks)]
            raise InputError(
                f"The suite file {name} leaves out '{typed}', but inherits no such task or category.",
                suggest(typed, known),
            )
        dropped += found
    return dropped


def _add_task(tasks: dict[str, TaskSpec], task: TaskSpec, name: str) -> None:
    """Two suites may bring the very same task, as when both extend a third."""
    if tasks.setdefault(task.name.casefold(), task) != task:
        raise InputError(
            f"The suite file {name} gets two different tasks named {task.name}.",
            f'Rename one. Or, to replace an inherited task by your own, add without = ["{task.name}"].',
        )


def _add_sources(sources: dict[str, Source], more: dict[str, Source], name: str) -> None:
    for key, source in more.items():
        if sources.setdefault(key, source) != source:
            raise InputError(f"The suite file {name} gets two different sources named {key}.", "Rename one.")


def _description(own: SuiteFile, bases: Sequence[Suite]) -> str:
    parts = [f"The tasks of {' and '.join(base.version for base in bases)}"]
    if own.without:
        parts.append(f"without {some(own.without, 9)}")
    if own.tasks:
        parts.append(f"and also {some([task.name for task in own.tasks], 9)}")
    return f"{', '.join(parts)}."
