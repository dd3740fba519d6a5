"""Start a command for the Makefile, in the project's image or in .venv.

bench WORD...                 bench, where RUNTIME says
native LOCK PROGRAM WORD...   a program of .venv
setup LOCK                    only install .venv
image                         only build the image
"""

from __future__ import annotations

import logging
import os
import shlex
import sys
from typing import NoReturn

from bench.core.errors import BenchError, InputError
from bench.sandbox.base_image import ensure_base_image
from scripts.container import container_command, find_engine
from scripts.environment import ensure_environment
from scripts.image import ensure_image

_log = logging.getLogger("bench")


def main(action: str, *words: str) -> None:
    # As variables, because a URL can hold a password and any user can read a command line.
    for name in ("BASE_URL", "BASE_IMAGE"):
        if value := os.environ.get(name):
            os.environ[f"BENCH_{name}"] = value
    if action == "bench":
        _start_bench([*words, *_more_words()])
    elif action == "native":
        _start_natively(words[0], [*words[1:], *_more_words()])
    elif action == "setup":
        ensure_environment(words[0])
    else:
        print(ensure_image(ensure_base_image()))


def _more_words() -> list[str]:
    """ARGS, split as a shell would split it. Only a leading ~/ is expanded."""
    try:
        words = shlex.split(os.environ.get("ARGS", ""))
    except ValueError as error:
        raise InputError(f"ARGS cannot be split into words: {error}.", "Check its quotes.") from None
    home = os.environ.get("HOME", "~")
    return [home + word[1:] if word.startswith("~/") else word for word in words]


def _start_bench(words: list[str]) -> NoReturn:
    runtime = os.environ.get("RUNTIME", "").lower()
    if runtime not in ("", "container", "native"):
        raise InputError(f"RUNTIME={runtime} is not known.", "Choose container or native.")
    if runtime != "native":
        try:
            engine = find_engine()
            base = ensure_base_image()
        except InputError as error:
            if runtime == "container":
                raise
            _log.info(
                "%s Running natively, in .venv; RUNTIME=native does so without this notice.", error.cause
            )
        else:
            command = container_command(engine, ensure_image(base), base, words)
            os.execvp(command[0], command)
    _start_natively("runtime", ["bench", *words])


def _start_natively(lock: str, command: list[str]) -> NoReturn:
    program = ensure_environment(lock) / command[0]
    os.execv(program, [str(program), *command[1:]])


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    try:
        main(*sys.argv[1:])
    except (BenchError, OSError) as failure:
        print(f"Error: {failure}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
