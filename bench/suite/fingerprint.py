"""The fingerprint of what makes scores comparable, and the lock that ties it to a version."""

import tomllib
from collections.abc import Mapping

from bench.core.errors import InputError
from bench.core.files import digest, shipped
from bench.suite.model import Suite
from bench.suite.sample import sample_order

_SCORING_KEYS = {"name", "category", "metric", "kind", "weight", "quick_n", "type", "language", "module"}


def fingerprint(suite: Suite, templates: Mapping[str, Mapping[str, str]]) -> str:
    """A hash of tasks, metrics, weights, data pins, prompt templates (by task) and the sampling rule.

    Notes and credits are left out, so they can be corrected within a version.
    """
    tasks = [
        {
            "entry": task.model_dump(mode="json", include=_SCORING_KEYS, exclude_none=True),
            "data": [suite.sources[name].model_dump(exclude={"licence", "credit"}) for name in task.sources],
            "templates": dict(templates[task.name]),
        }
        for task in suite.tasks
    ]
    # The sample follows from the pinned data and this rule, which shows itself on made-up ids.
    rule = sample_order("probe", {str(number): str(number % 7 // 2) for number in range(100)})
    return digest([tasks, rule])


def check_lock(version: str, seen: str) -> None:
    """Refuse a changed suite that still bears a shipped version's name: its scores would be mixed in."""
    lock = shipped("suites") / f"{version}.lock"
    if lock.is_file() and (locked := tomllib.loads(lock.read_text("utf-8"))["fingerprint"]) != seen:
        raise InputError(
            f"This suite calls itself {version}, but its tasks, prompts, weights or sample differ "
            f"(fingerprint {seen}, not {locked}).",
            "Give it a `version` of its own.",
        )
