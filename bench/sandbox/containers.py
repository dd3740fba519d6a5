"""Locked-down Docker containers, talked to over their standard streams.

Nothing is mounted from the host, so the engine may be on another machine, or outside our own container.
"""

import secrets
import socket
import struct
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from typing import TYPE_CHECKING, Any

from bench.core.errors import InputError
from bench.sandbox.channel import CHUNK_BYTES, PATIENCE_SECONDS, Channel, SandboxError

if TYPE_CHECKING:
    from docker import APIClient

LABEL = "local-llm-benchmarks.sandbox"
_STREAM_HEADER = struct.Struct(">BxxxI")
_STDOUT = 1
_PING_SECONDS = 20
_JANITOR = "import sys; sys.stdin.read() or __import__(sys.argv[1], fromlist='_').remove_late(sys.argv[2])"


@cache
def engine() -> "APIClient":
    import docker

    try:
        client = docker.from_env(timeout=_PING_SECONDS).api
    except (docker.errors.DockerException, OSError) as error:
        if "Permission denied" in str(error):
            raise InputError("Docker's socket refuses this user.", "Join the group `docker`.") from error
        if "paramiko" in str(error):
            raise InputError("An ssh:// engine needs a library.", "Run `pip install paramiko`.") from error
        raise InputError("No Docker engine answers.", "Start Docker, or correct DOCKER_HOST.") from error
    client.timeout = PATIENCE_SECONDS
    return client


@contextmanager
def engine_errors(doing: str) -> Iterator[None]:
    from docker.errors import DockerException

    try:
        yield
    except (DockerException, OSError) as error:
        raise SandboxError(f"Docker could not {doing}: {getattr(error, 'explanation', error)}") from error


def start_container(
    image: str,
    command: Sequence[str],
    *,
    memory_bytes: int,
    processes: int,
    environment: Mapping[str, str] | None = None,
    patience: float = PATIENCE_SECONDS,
) -> "Container":
    """Run `command`, which must end when its standard input does: that is what removes the container."""
    from docker.types import LogConfig

    client = engine()
    name = f"bench-sandbox-{secrets.token_hex(6)}"
    limits = client.create_host_config(
        auto_remove=True,
        init=False,
        network_mode="none",
        ipc_mode="private",
        read_only=True,
        tmpfs={"/tmp": "mode=1777"},
        cap_drop=["ALL"],
        cap_add=["SETUID", "SETGID", "KILL"],
        security_opt=["no-new-privileges"],
        mem_limit=memory_bytes,
        memswap_limit=memory_bytes,
        pids_limit=processes,
        log_config=LogConfig(type="none"),
    )
    with _janitor(name), engine_errors("start the sandbox"):
        try:
            # With an open input and no detaching, the library asks to close the input when we leave.
            client.create_container(
                image,
                name=name,
                entrypoint=list(command),
                user="0:0",
                working_dir="/",
                environment=dict(environment or {}),
                labels=[LABEL],
                stdin_open=True,
                healthcheck={"test": ["NONE"]},
                host_config=limits,
                use_config_proxy=False,
            )
            streams = client.attach_socket(name, {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1})
            client.start(name)
        except BaseException:
            _remove(name)
            raise
    return Container(name, streams, patience)


@contextmanager
def _janitor(name: str) -> Iterator[None]:
    """A container cannot end by itself before it has started. If we fail or are killed, this removes it."""
    command = [sys.executable, "-c", _JANITOR, __name__, name]
    silent = subprocess.DEVNULL
    janitor = subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=silent, stderr=silent, start_new_session=True
    )
    assert janitor.stdin is not None
    with janitor.stdin:
        yield
        janitor.kill()
    janitor.wait()


def remove_late(name: str) -> None:
    """Remove a container that the engine may still be making."""
    for _ in range(20):
        if _remove(name):
            return
        time.sleep(0.25)


def _remove(name: str) -> bool:
    with suppress(SandboxError), engine_errors("remove the sandbox"):
        engine().remove_container(name, force=True, v=True)
        return True
    return False


class Container(Channel):
    def __init__(self, name: str, streams: Any, patience: float) -> None:
        super().__init__()
        self.name = name
        self._streams = streams
        # A file around the socket for a local engine, and the socket itself over TLS.
        self._socket: socket.socket = getattr(streams, "_sock", streams)
        self._socket.settimeout(patience)
        self._frames = bytearray()
        self._errors = b""

    def close(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._streams.close()
        self._socket.close()
        _remove(self.name)

    def _write(self, data: bytes) -> None:
        self._socket.sendall(data)

    def _read(self) -> bytearray:
        stream, size = _STREAM_HEADER.unpack(self._take(_STREAM_HEADER.size))
        data = self._take(size)
        if stream == _STDOUT:
            return data
        self._errors = (self._errors + data)[-4096:]
        return bytearray()

    def _take(self, size: int) -> bytearray:
        while len(self._frames) < size:
            if not (data := self._socket.recv(CHUNK_BYTES)):
                raise EOFError
            self._frames += data
        taken = self._frames[:size]
        del self._frames[:size]
        return taken

    def _error_output(self) -> bytes:
        return self._errors
