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


def start_make(checkout, *words, env=None, **options):
    outside = {name: value for name, value in os.environ.items() if name not in _INHERITED}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(["make", *words], cwd=checkout, env=outside | (env or {}), **pipes, **options)


def run_make(checkout, *words, status=0, **options):
    process = start_make(checkout, *words, **options)
    output, errors = process.communicate()
    assert "Traceback" not in errors, errors
    assert process.returncode == status, output + errors
    return subprocess.CompletedProcess(words, status, output, errors)
