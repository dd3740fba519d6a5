"""The `bench` command. Each command's module parses options, calls one library function and prints.

Command modules import the library inside their function, so that `bench --help` is instant.
"""

import errno
import logging
import os
import re
import signal
import sys
from importlib import import_module
from typing import Annotated

import typer

from bench import __version__
from bench.cli.output import NoticeHandler, print_error
from bench.core.errors import BenchError, InputError

_COMMANDS = (
    *("run", "speed", "import_", "score"),
    *("show", "compare", "list_", "export", "publish"),
    *("demo", "doctor", "fetch", "items", "calibrate"),
)

app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for _module in _COMMANDS:
    app.command(_module.rstrip("_"))(import_module(f"bench.cli.{_module}").command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"bench {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Local LLM Benchmarks: how good and how fast is a model on your own hardware?

    Start with: bench run --model NAME
    """


def _explain(error: OSError) -> BenchError:
    where = f" ({error.filename})" if error.filename else ""
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return BenchError(
            f"The disk is full{where}.", "What was stored is safe. Free some space and run the command again."
        )
    return InputError(f"{error.strerror or error}{where}.", "Check the path and its permissions.")


def main() -> None:
    # A model's text can hold any character, whatever the terminal's encoding.
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    log = logging.getLogger("bench")
    log.addHandler(NoticeHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    # `docker stop` and a closed terminal end a run as tidily as Ctrl-C, unless nohup is in use.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for other in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(other) is signal.SIG_DFL:
            signal.signal(other, lambda *_: signal.raise_signal(signal.SIGINT))
    try:
        # Bytes that are not UTF-8 could be neither stored nor sent.
        if any(re.search("[\ud800-\udfff]", argument) for argument in sys.argv[1:]):
            raise InputError("An argument is not valid UTF-8.", "Set the terminal's encoding to UTF-8.")
        app(prog_name="bench")
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (BenchError, OSError) as error:
        failure = error if isinstance(error, BenchError) else _explain(error)
        print_error(failure)
        sys.exit(failure.status)
