"""Shows that solutions can be judged here, before any token is spent on them."""

import json
import logging
import os
import platform
import sys
from contextlib import suppress
from importlib.util import find_spec

from bench.core.errors import InputError
from bench.core.files import cache_dir, digest, write_atomically
from bench.sandbox import bubblewrap, images
from bench.sandbox.backends import Backend, choose_backend, supervisor_sources
from bench.sandbox.channel import SandboxError
from bench.sandbox.judge import CodeTest, Judge

# A sandbox that lacks threads, numpy or compiled modules would fail correct solutions in silence.
_TRIAL = """
import threading, array, hashlib, numpy
thread = threading.Thread(target=print, args=[numpy.arange(int(input())).sum()])
thread.start()
thread.join()
"""
_REMEDIES = {
    "docker": "Its image needs `python` 3.11 or newer with numpy: check BENCH_SANDBOX_IMAGE, if you set it. "
    "Or set BENCH_SANDBOX=bubblewrap.",
    "bubblewrap": "It needs version 0.5 or newer, and permission to make namespaces, which containers and "
    "Ubuntu's AppArmor rules withhold. Or use Docker.",
}


def check_sandbox(*, again: bool = False) -> dict[str, str]:
    """What a run records about its sandbox. Raises `InputError` if there is no working one.

    Starting a sandbox takes most of a second, so a trial that passed stands until the set-up changes.
    """
    backend = choose_backend()
    facts: dict[str, str] = {"sandbox": backend}
    if backend == "docker":
        try:
            facts["image"] = image = images.judge_image()
        except InputError as error:
            raise InputError(
                error.cause, f"{error.remedy} BENCH_SANDBOX=bubblewrap needs no image."
            ) from error
        if not (identity := images.image_id(image)):
            raise InputError(
                f"Docker has no image {image}.", "Build it with `make image`, or unset BENCH_SANDBOX_IMAGE."
            )
        facts["image_id"] = identity
        parts = [os.environ.get("DOCKER_HOST")]
    else:
        if not os.environ.get("BENCH_SANDBOX"):
            logging.getLogger("bench").info("Docker cannot be reached, so code is judged in bubblewrap.")
        facts["python"] = platform.python_version()
        numpy = find_spec("numpy")
        parts = [bubblewrap.find_program(), sys.version, numpy.origin if numpy else None, *os.uname()]
    stamp = cache_dir() / "sandbox" / digest([facts, parts, os.geteuid(), supervisor_sources()])
    if again or not stamp.exists():
        _trial(backend)
        with suppress(OSError):
            write_atomically(stamp, json.dumps(facts))
    return facts


def needs_build() -> bool:
    """Whether `check_sandbox` would first build the judge's image."""
    return choose_backend() == "docker" and images.judge_image_is_unbuilt()


def _trial(backend: Backend) -> None:
    try:
        with Judge(backend=backend) as judge:
            fault = judge.judge(_TRIAL, [CodeTest("10", "45")]).reason
    except SandboxError as error:
        fault = error.cause
    if fault:
        raise InputError(f"The {backend} sandbox does not work. {fault.rstrip('.')}.", _REMEDIES[backend])
