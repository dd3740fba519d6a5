import json
import subprocess
import sys
import time

import pytest

from bench.testing.server import FakeModel
from tests.runner import tiny


@pytest.fixture
def model(tmp_path):
    """A server that knows the answers of the tiny suite, which is written into the test's folder."""
    tiny.write_suite(tmp_path)
    with FakeModel(tiny.right) as server:
        yield server


@pytest.fixture
def command(model):
    return ["run", "--model", "fake", "--base-url", model.url, "--suite", "tiny.toml", "--json"]


@pytest.fixture
def run(bench, command):
    """Run the tiny suite. The result has the JSON as `scores`."""

    def run(*arguments, **options):
        done = bench(*command, *arguments, **options)
        done.scores = json.loads(done.stdout) if done.stdout else None
        return done

    return run


@pytest.fixture
def start(command, model, tmp_path):
    """Start a run, and return its process once the server has had `requests` more requests."""
    processes = []

    def start(*arguments, requests):
        goal = len(model.requests) + requests
        process = subprocess.Popen(
            [sys.executable, "-m", "bench", *command, *arguments],
            cwd=tmp_path,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        processes.append(process)
        while len(model.requests) < goal:
            assert process.poll() is None, process.communicate()
            time.sleep(0.002)
        return process

    yield start
    for process in processes:
        process.kill()
        with process:  # This closes its pipes.
            pass


@pytest.fixture
def verdicts(bench):
    def verdicts(name="fake", *arguments):
        return [json.loads(line) for line in bench("show", name, "--items", *arguments).stdout.splitlines()]

    return verdicts
