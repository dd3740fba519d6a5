"""The virtual environment .venv, installed from the hashed locks and renewed when they change."""

from __future__ import annotations

import hashlib
import logging
import platform
import shutil
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

from bench.core import files
from bench.core.errors import InputError
from scripts import ROOT

LOCKS = ("runtime", "demo", "dev")
"""Each holds the one before it, at the same versions, so one environment serves all."""

_VENV = ROOT / ".venv"
_PYTHON = _VENV / "bin" / "python"
_PROMPT = "bench"
_log = logging.getLogger("bench")


def ensure_environment(lock: str) -> Path:
    """The folder of programs of an environment that holds the project and `requirements/<lock>.txt`."""
    with files.lock(Path(__file__)):
        if not (_PYTHON.exists() and _stamp(lock).exists()):
            _install(lock)
    return _PYTHON.parent


def _stamp(lock: str) -> Path:
    inputs = [ROOT / "pyproject.toml", *sorted(ROOT.glob("requirements/*.txt"))]
    digest = hashlib.sha256(bytes(ROOT) + b"".join(path.read_bytes() for path in inputs))
    return _VENV / f"installed-{digest.hexdigest()[:12]}-{lock}"


def _install(lock: str) -> None:
    for stamp in _VENV.glob("installed-*"):
        stamp.unlink()
    if not _usable():
        _create()
    _log.info("Installing requirements/%s.txt into .venv. The first time takes a minute or two.", lock)
    install = (_PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check")
    # Without isolation, what builds a package comes from the hashed lock too.
    unisolated = (*install, "--no-build-isolation", "--no-deps")
    remedy = "pip says why above. Mend that and run the command again."
    _run(*install, "--require-hashes", "-r", "requirements/build.txt", remedy=remedy)
    _run(*unisolated, "--require-hashes", "-r", f"requirements/{lock}.txt", remedy=remedy)
    _run(*unisolated, "--editable", ".", remedy=remedy)
    for held in LOCKS[: LOCKS.index(lock) + 1]:
        _stamp(held).touch()


def _usable() -> bool:
    """False too for an environment that was moved, since its programs name their interpreter's old path."""
    try:
        return bytes(_VENV) in subprocess.run([_VENV / "bin" / "pip", "-V"], capture_output=True).stdout
    except OSError:
        return False


def _create() -> None:
    if sys.hexversion < 0x030B00F0:
        raise InputError(
            f"Python {platform.python_version()} is too old: bench needs 3.11 or newer.",
            "Install a newer one. If it is not on PATH, name it: make PYTHON=/path/to/python3.11 ...",
        )
    settings = _VENV / "pyvenv.cfg"
    if settings.exists() and f"prompt = '{_PROMPT}'" not in settings.read_text():
        raise InputError("make did not create .venv, and finds no working pip in it.", "Rename or remove it.")
    remedy = "Install Python's venv module (on Debian and Ubuntu: sudo apt install python3-venv)."
    create = (sys.executable, "-m", "venv", "--clear", f"--prompt={_PROMPT}", _VENV)
    if find_spec("ensurepip"):
        _run(*create, remedy=remedy)
    elif shutil.which("apt-get"):
        _run(*create, "--without-pip", remedy=remedy)
        _borrow_pip(remedy)
    else:
        raise InputError("This Python cannot make a virtual environment.", remedy)


def _borrow_pip(remedy: str) -> None:
    """Debian's Python lacks pip without python3-venv. Unpacking apt's wheel of it takes no root."""
    _log.info("This Python has no pip, so .venv gets one from apt's mirror. The system is not changed.")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "lists" / "partial").mkdir(parents=True)
        settings = (f"Dir::State::Lists={folder}/lists", f"Dir::Cache={folder}", "APT::Sandbox::User=root")
        apt = ("apt-get", "-qq", *(f"--option={setting}" for setting in settings))
        _run(*apt, "update", remedy=remedy)
        _run(*apt, "download", "python3-pip-whl", remedy=remedy, cwd=folder)
        _run("dpkg-deb", "--extract", next(folder.glob("*.deb")), folder, remedy=remedy)
        wheel = next(folder.glob("usr/share/python-wheels/pip-*.whl"))
        _run(_PYTHON, wheel / "pip", "install", "--quiet", "--no-index", wheel, remedy=remedy)


def _run(*command: str | Path, remedy: str, cwd: Path = ROOT) -> None:
    # Standard output is kept for the command that was asked for, which may print JSON.
    if subprocess.run(command, cwd=cwd, stdin=subprocess.DEVNULL, stdout=sys.stderr).returncode != 0:
        raise InputError("The environment .venv could not be set up.", remedy)
