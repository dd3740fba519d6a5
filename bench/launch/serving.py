"""Serving candidates, one at a time.

with Launcher(candidates).serve(candidates[0], context=8192) as served:
    client = ChatClient(parse_address(served.base_url), served.model)
"""

import logging
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench.core.errors import InputError
from bench.core.files import cache_dir, digest
from bench.launch.candidates import Candidate
from bench.launch.llama_cpp import find_server
from bench.launch.process import LaunchError, Server, free_port, running

__all__ = ["LaunchError", "Launcher", "Served"]

log = logging.getLogger("bench")

LOAD_S = 1800.0
"""A large model on a slow disk takes minutes, and vLLM may first have to download and compile one."""
_SHARING_SLOTS = 4


@dataclass(frozen=True)
class Served:
    base_url: str
    model: str
    server: Server | None = None
    """Empty for a server that bench did not start."""
    context: int | None = None
    """The tokens for one request that the server was told to hold."""

    def check(self) -> None:
        """Raise `LaunchError` if the server has ended."""
        if self.server:
            self.server.check()


class Launcher:
    def __init__(self, candidates: Sequence[Candidate], llama_server: str | Path | None = None) -> None:
        """Raises `InputError` if a program that the candidates need is missing."""
        needed = any(candidate.needs_llama_cpp for candidate in candidates)
        self._llama_server = _llama_server(llama_server) if needed else ""
        for candidate in (each for each in candidates if each.command):
            program = candidate.command[0]
            place = str((candidate.folder or Path()) / program) if os.sep in program else program
            if not shutil.which(place, path=candidate.env.get("PATH")):
                raise InputError(
                    f"The setup {candidate.name} runs {program}, but there is no such program.",
                    "Put it on PATH, or give its whole path. Variables go into the setup's key `env`.",
                )

    @contextmanager
    def serve(
        self, candidate: Candidate, *, context: int, slots: int | None = None, load_s: float = LOAD_S
    ) -> Iterator[Served]:
        """Each of `slots` gets a whole `context`. Without a number, four share one, which saves memory."""
        if candidate.base_url:
            yield Served(candidate.base_url, candidate.model)
            return
        port, context = free_port(), context_of(candidate, context)
        values = {"{port}": port, "{context}": context, "{file}": candidate.file and candidate.file.parts[0]}

        def filled(text: str) -> str:
            for placeholder, value in values.items():
                text = text.replace(placeholder, str(value))
            return text

        command = [*map(filled, candidate.command)]
        env = os.environ | {name: filled(value) for name, value in candidate.env.items()}
        if candidate.file and not command:
            command = [
                self._llama_server,
                "--model",
                str(candidate.file.parts[0]),
                "--alias",
                candidate.model,
            ]
            command += ["--host", "127.0.0.1", "--port", str(port), *_sizes(context, slots), *candidate.flags]
            env.pop("LLAMA_API_KEY", None)  # It is meant for the user's own server, and would lock us out.
        is_pinned = candidate.needs_llama_cpp or "{context}" in str([candidate.command, candidate.env])
        log.info("Loading %s%s.", candidate.name, f" with a context of {context:,} tokens" * is_pinned)
        path = cache_dir() / "logs" / f"{digest([str(Path.cwd()), candidate.name])}.log"
        base_url = f"http://127.0.0.1:{port}/v1"
        with running(candidate.name, command, path, env=env, folder=candidate.folder) as server:
            server.wait_until_ready(base_url, load_s)
            yield Served(base_url, candidate.model, server, context if is_pinned else None)


def context_of(candidate: Candidate, wanted: int) -> int:
    """A setup's own context, or else `wanted` as far as the model was trained for it."""
    trained = candidate.file.trained_context if candidate.file else None
    return candidate.context or min(wanted, trained or wanted)


def _sizes(context: int, slots: int | None) -> list[str]:
    if slots:
        return ["--ctx-size", str(context * slots), "--parallel", str(slots)]
    return ["--ctx-size", str(context), "--parallel", str(_SHARING_SLOTS), "--kv-unified"]


def _llama_server(typed: str | Path | None) -> str:
    if typed is not None:
        # pathlib drops the "./" of a file in this folder, which must not be taken for a program on PATH.
        path = Path(typed).expanduser()
        if found := shutil.which(path.absolute() if path.is_file() or os.sep in str(typed) else path):
            return str(Path(found).absolute())
        raise InputError(f"--llama-server names {typed}, but there is no such program.", "Check the path.")
    if server := find_server():
        if not shutil.which("llama-server"):
            log.info("There is no llama-server on PATH, so the demo's is used. On Linux it uses no GPU.")
        return str(server.absolute())
    raise InputError("There is no llama-server on PATH.", "Install llama.cpp, or use --llama-server FILE.")
