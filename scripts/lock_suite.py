"""Write the lock of a new suite version: `python -m scripts.lock_suite NAME`."""

import sys
from collections.abc import Iterable

from bench.core.enums import Profile
from bench.core.files import digest, shipped
from bench.suite.loader import load_suite
from bench.tasks.prepared import LoadedTask, load_tasks, suite_fingerprint


def sample_digests(tasks: Iterable[LoadedTask]) -> dict[str, str]:
    """A hash of the ids and prompts of profile quick, for each task whose data is as pinned."""
    return {
        loaded.spec.name: digest(
            [(item.id, item.messages, *filter(None, [item.request])) for item in loaded.sample(Profile.QUICK)]
        )
        for loaded in tasks
        if loaded.pinned
    }


def main(name: str) -> None:
    suite = load_suite(name)
    lock = shipped("suites") / f"{suite.version}.lock"
    if lock.exists():
        sys.exit(f"{lock} exists. A changed suite needs a new version, not a new lock.")
    samples = sample_digests(load_tasks(suite, suite.tasks))
    lines = [
        "# Written by `python -m scripts.lock_suite`. A change here starts a new suite version.",
        f'fingerprint = "{suite_fingerprint(suite)}"',
        "",
        "[samples]",
        *(f'{task} = "{hashed}"' for task, hashed in samples.items()),
    ]
    lock.write_text("\n".join(lines) + "\n", "utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
