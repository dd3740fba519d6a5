"""From a suite's entry to the code behind it."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from bench.suite.model import TaskSpec
from bench.tasks import plugins
from bench.tasks.base import Task

_OWN_TYPES = {
    "own_multiple_choice": "own.choice",
    "own_math": "own.math",
    "own_exact": "own.exact",
    "own_json": "own.json_value",
}


def make_task(spec: TaskSpec, files: Mapping[str, Path]) -> Task[Any]:
    if kind := _shipped(spec):
        return kind(spec, files)
    with plugins.blamed(spec):
        return plugins.find_class(spec)(spec, files)


def is_shipped(spec: TaskSpec) -> bool:
    """Whether the task's code is a part of bench, and not the user's own."""
    return _shipped(spec) is not None


def guarded(spec: TaskSpec) -> AbstractContextManager[None]:
    """A crash of the user's code is bad input, while one of ours is a fault that needs its traceback."""
    return nullcontext() if is_shipped(spec) else plugins.blamed(spec)


def _shipped(spec: TaskSpec) -> type[Task[Any]] | None:
    name = spec.module or (f"own_{spec.type}" if spec.type else spec.name)
    module = f"bench.tasks.{_OWN_TYPES.get(name, name)}"
    return getattr(import_module(module), "TASK", None) if name.isidentifier() and find_spec(module) else None
