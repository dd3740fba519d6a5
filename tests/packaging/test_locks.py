import re
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from bench.sandbox.base_image import PINNED_BASE
from tests.support import ROOT

PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
EXTRAS = PYPROJECT["project"]["optional-dependencies"]
RUNTIME = PYPROJECT["project"]["dependencies"]
WANTED = {
    "build": PYPROJECT["build-system"]["requires"],
    "runtime": RUNTIME,
    "demo": RUNTIME + EXTRAS["demo"],
    "dev": RUNTIME + EXTRAS["demo"] + EXTRAS["dev"],
}


def entries(lock):
    return (ROOT / "requirements" / f"{lock}.txt").read_text().replace("\\\n", "").splitlines()


def pins(lock):
    return [Requirement(entry.partition("--hash")[0].strip()) for entry in entries(lock)]


@pytest.mark.parametrize("lock", WANTED)
def test_a_lock_holds_only_hashed_pins(lock):
    pin = re.compile(r"[\w.-]+==[\w.]+( ; [^/]+?)?( +--hash=sha256:[0-9a-f]{64})+")
    assert [entry for entry in entries(lock) if not pin.fullmatch(entry)] == []


@pytest.mark.parametrize("lock", WANTED)
def test_a_lock_satisfies_pyproject(lock):
    for wanted in map(Requirement, WANTED[lock]):
        versions = [
            next(iter(pin.specifier)).version
            for pin in pins(lock)
            if pin.name == canonicalize_name(wanted.name)
        ]
        assert versions, f"{wanted} is not in {lock}.txt: run `make lock`"
        assert all(version in wanted.specifier for version in versions), f"{wanted}: run `make lock`"


@pytest.mark.parametrize(("smaller", "larger"), [("runtime", "demo"), ("demo", "dev"), ("build", "dev")])
def test_the_locks_agree_so_that_one_environment_serves_all(smaller, larger):
    versions = [{(pin.name, pin.specifier) for pin in pins(lock)} for lock in (smaller, larger)]
    assert versions[0] <= versions[1]


def test_the_dockerfile_defaults_to_the_pinned_base():
    assert f"ARG BASE_IMAGE={PINNED_BASE}\n" in (ROOT / "Dockerfile").read_text()
