"""A sandbox without a daemon: the host's own Python and numpy, in new namespaces."""

import os
import shutil
import socket
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path

from bench.core.errors import InputError
from bench.sandbox.channel import CHUNK_BYTES, PATIENCE_SECONDS, Channel

_SYSTEM_LIBRARIES = ("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/etc/ld.so.cache", "/nix/store")
_PACKAGES = "/packages"


def find_program() -> str:
    if program := shutil.which("bwrap"):
        return program
    raise InputError("bubblewrap is not installed.", "Install it (Linux only): `apt install bubblewrap`.")


def solution_user() -> int | None:
    """Root gives solutions a user of their own, whose processes the kernel then counts apart from all others.

    Anyone else has a single user inside, and the kernel counts by namespace.
    """
    if not _is_root():
        return None
    # Inside a user namespace, as in a rootless container, only the first 65,536 users exist.
    has_all_users = Path("/proc/self/uid_map").read_text().split()[2] == "4294967295"
    return (1 << 30) + int.from_bytes(os.urandom(3)) if has_all_users else 65534


class Bubblewrap(Channel):
    def __init__(self, arguments: Sequence[str], environment: Mapping[str, str]) -> None:
        """Start Python with `arguments`."""
        super().__init__()
        python = str(Path(getattr(sys, "_base_executable", sys.executable)).resolve())
        command = [find_program(), *_isolation(), *_mounts(python), python, *arguments]
        self._socket, theirs = socket.socketpair()
        self._socket.settimeout(PATIENCE_SECONDS)
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        with theirs:
            self._process = subprocess.Popen(
                command,
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                stderr=self._errors,
                env={**environment, "PYTHONPATH": _PACKAGES, "LD_LIBRARY_PATH": f"{sys.base_prefix}/lib"},
                # Away from the terminal: its keyboard, and its Ctrl-C.
                start_new_session=True,
            )

    def close(self) -> None:
        self._socket.close()
        self._process.kill()
        self._process.wait()
        self._errors.close()

    def _write(self, data: bytes) -> None:
        self._socket.sendall(data)

    def _read(self) -> bytes:
        if data := self._socket.recv(CHUNK_BYTES):
            return data
        raise EOFError

    def _error_output(self) -> bytes:
        return os.pread(self._errors.fileno(), CHUNK_BYTES, 0)


def _is_root() -> bool:
    return os.geteuid() == 0


def _isolation() -> list[str]:
    options = ["--unshare-pid", "--unshare-net", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try"]
    # In the same session, a solution could signal bubblewrap itself through their process group.
    options += ["--new-session", "--as-pid-1", "--die-with-parent"]
    options += ["--hostname", "sandbox", "--cap-drop", "ALL"]
    if not _is_root():
        return [*options, "--unshare-user"]
    return [*options, "--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID", "--cap-add", "CAP_KILL"]


def _mounts(python: str) -> list[str]:
    """Libraries only, read-only: no home folder, no cache, no other programs."""
    shown = (*_SYSTEM_LIBRARIES, str(Path(sys.base_prefix, "lib")), sysconfig.get_path("stdlib"), python)
    mounts = {path: path for path in shown}
    # Some installations are reached through a link, and Python looks beside its real path.
    mounts |= {str(Path(path).resolve()): path for path in shown[len(_SYSTEM_LIBRARIES) :]}
    numpy = find_spec("numpy")
    if numpy and numpy.origin:
        packages = Path(numpy.origin).parent.parent
        mounts |= {f"{_PACKAGES}/{name}": str(packages / name) for name in ("numpy", "numpy.libs")}

    options = ["--proc", "/proc", "--dev", "/dev"]
    for folder in ("/tmp", "/dev/shm"):
        options += ["--perms", "1777", "--tmpfs", folder]
    for inside, outside in sorted(mounts.items()):
        if Path(outside).exists() and not any(parent in mounts for parent in map(str, Path(inside).parents)):
            # Left to itself, bubblewrap makes parent folders that only their owner can enter.
            for parent in reversed(Path(inside).parents[:-1]):
                options += ["--dir", str(parent)]
            options += ["--ro-bind", outside, inside]
    return [*options, "--remount-ro", "/dev", "--remount-ro", "/", "--chdir", "/"]
