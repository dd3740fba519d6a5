"""Plain helpers for tests."""

import gzip
import json
import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"


def unavailable(what):
    """Skip where something is missing, but fail under `.ci/run`, which must run every test."""
    if os.environ.get("BENCH_TEST_EVERYTHING"):
        pytest.fail(f".ci/run needs {what}")
    pytest.skip(f"needs {what}")


def recorded(path):
    """The rows of a file of recorded replies."""
    with gzip.open(path, "rt", encoding="utf-8") as file:
        return [json.loads(line) for line in file]
