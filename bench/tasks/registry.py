"""From a suite's entry to the code behind it."""

from collections.abc import Mapping
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from bench.core.errors import InputError
from bench.suite.model import TaskSpec
from bench.tasks.base import Task

_OWN_TYPES = {
    "own_multiple_choice": "own.choice",
    "own_math": "own.math",
    "own_exact": "own.exact",
    "own_json": "own.json_value",
}


def make_task(spec: TaskSpec, files: Mapping[str, Path]) -> Task[Any]:
    name = spec.module or (f"own_{spec.type}" if spec.type else spec.name)
    module = f"bench.tasks.{_OWN_TYPES.get(name, name)}"
    kind = getattr(import_module(module), "TASK", None) if name.isidentifier() and find_spec(module) else None
    if kind is None:
        raise InputError(
            f"The suite's task {spec.name} has no module {module}.",
            "Correct its name, or give it a `file` and a `type`.",
        )
    task: Task[Any] = kind(spec, files)
    return task
