"""Copies of the project, in which make can run without touching the real one."""

import os
import shutil
import subprocess

from tests.support import ROOT

_FOLDERS = ("bench", "calibration", "requirements", "scripts", "suites")
_FILES = (".dockerignore", "Dockerfile", "LICENSE", "Makefile", "README.md", "pyproject.toml")
# `make test` exports these, and a make inside a test would inherit them.
_INHERITED = ("MAKEFLAGS", "MAKELEVEL", "MFLAGS", "ARGS", "BASE_URL", "MODEL", "NAME", "RUNTIME", "TASK")


def copy_checkout(target):
    for folder in _FOLDERS:
        shutil.copytree(ROOT / folder, target / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in _FILES:
        shutil.copy(ROOT / file, target)
    return target


def run_make(checkout, *words, status=0, env=None, **options):
    outside = {name: value for name, value in os.environ.items() if name not in _INHERITED}
    done = subprocess.run(
        ["make", *words], cwd=checkout, env=outside | (env or {}), capture_output=True, text=True, **options
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == status, done.stdout + done.stderr
    return done
