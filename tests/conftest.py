"""Fixtures for all tests. No test touches the user's cache, servers or results."""

import os
import signal
import subprocess
import sys

import pytest
from hypothesis import settings

from tests.support import SHARED, unavailable

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# A shell starts a background job with Ctrl-C ignored, which the processes under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)

_USER_VARIABLES = (
    "BENCH_ALLOW_UNPINNED",
    "BENCH_API_KEY",
    "BENCH_BASE_URL",
    "BENCH_MIRROR",
    "BENCH_SANDBOX",
    "HF_TOKEN",
    "OPENAI_API_KEY",
    "OPENAI_BASE_URL",
    "PYTHONDONTWRITEBYTECODE",  # Hundreds of commands would each compile the package.
)


@pytest.fixture(scope="session", autouse=True)
def _isolated(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in _USER_VARIABLES:
            patch.delenv(name, raising=False)
        patch.setenv("BENCH_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def shared():
    """The folder of real data, replies and captures, which is not part of the repository."""
    if not (SHARED / "mirror").is_dir():
        unavailable("the folder ../shared")
    return SHARED


@pytest.fixture
def mirror(shared, monkeypatch):
    """Read the real data in place of the network. Parts of it differ from the pins."""
    monkeypatch.setenv("BENCH_MIRROR", str(shared / "mirror"))
    monkeypatch.setenv("BENCH_ALLOW_UNPINNED", "1")
    return shared / "mirror"


@pytest.fixture
def bench(tmp_path):
    """Run the real command in an empty folder, and check its status."""

    def run(*arguments, status=0, env=None, input=None):
        done = subprocess.run(
            [sys.executable, "-m", "bench", *map(str, arguments)],
            cwd=tmp_path,
            env=os.environ | (env or {}),
            input=input,
            capture_output=True,
            text=True,
            check=False,
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return run
