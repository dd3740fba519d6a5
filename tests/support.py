"""Plain helpers for tests."""

import gzip
import json
import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"


def unavailable(what):
    """Skip for a user who lacks something, but fail in CI, which must have it."""
    if os.environ.get("CI"):
        pytest.fail(f"CI needs {what}")
    pytest.skip(f"needs {what}")


def recorded(path):
    """The rows of a file of recorded replies."""
    with gzip.open(path, "rt", encoding="utf-8") as file:
        return [json.loads(line) for line in file]
