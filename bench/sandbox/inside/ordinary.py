"""Runs a solution as `python solution.py < input` would, to show what the official quirks cost."""

import atexit
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from types import CodeType, ModuleType

from . import wire


def load_program(code: str) -> Callable[[str], str]:
    """The result serves one test: the next needs a fresh process."""
    compiled = compile(code, "solution.py", "exec")
    return lambda text: _run(compiled, text)


def _run(compiled: CodeType, text: str) -> str:
    # Files, as at the contests: some programs ask for the size of their input.
    source, sink = (os.open("/tmp", os.O_TMPFILE | os.O_RDWR, 0o600) for _ in range(2))
    wire.write(source, wire.to_bytes(text))
    os.lseek(source, 0, os.SEEK_SET)
    os.dup2(source, 0)
    os.dup2(sink, 1)
    sys.stdin = sys.__stdin__ = open(0, encoding="utf-8", closefd=False)  # type: ignore[misc]  # noqa: SIM115
    sys.stdout = sys.__stdout__ = stdout = open(1, "w", encoding="utf-8", closefd=False)  # type: ignore[misc]  # noqa: SIM115
    sys.argv[:] = ["solution.py"]
    sys.modules["__main__"] = main = ModuleType("__main__")
    try:
        exec(compiled, vars(main))
    except SystemExit as leaving:
        if leaving.code:
            raise
    # What the interpreter does on its way out.
    threading._shutdown()  # type: ignore[attr-defined]
    atexit._run_exitfuncs()
    for stream in (sys.stdout, stdout):
        with suppress(ValueError, AttributeError):
            stream.flush()
    vars(main).clear()
    return os.pread(sink, os.fstat(sink).st_size, 0).decode(errors="replace")
