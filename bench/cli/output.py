"""Printing. Results go to standard output; progress and notices go to standard error."""

import json
import logging
import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING

from bench.core.errors import BenchError, InputError

if TYPE_CHECKING:
    from rich.console import Console

# Control characters and bidirectional overrides, with which text could take over a terminal.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def plain(text: str) -> str:
    """`text` with its control characters spelled out."""
    return _CONTROLS.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


@cache
def console(*, stderr: bool = False) -> "Console":
    """A console that takes no text for markup, and does not wrap what goes into a file or pipe."""
    from rich.console import Console

    width = None if (sys.stderr if stderr else sys.stdout).isatty() else 200
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True, width=width)


def say(text: str = "", *, style: str | None = None) -> None:
    console().print(plain(text), style=style)


def notice(text: str, *, style: str | None = None) -> None:
    # A terminal or pipe that has gone away must not end a run.
    with suppress(OSError):
        if sys.stderr.isatty():
            console(stderr=True).print(plain(text), style=style)
        else:
            print(plain(text), file=sys.stderr, flush=True)


def warn(text: str) -> None:
    notice(f"Warning: {text}", style="yellow")


class NoticeHandler(logging.Handler):
    """Shows what the library logs."""

    def emit(self, record: logging.LogRecord) -> None:
        (warn if record.levelno >= logging.WARNING else notice)(record.getMessage())


def print_error(error: BenchError) -> None:
    notice(f"Error: {error.cause}", style="red")
    if error.remedy:
        notice(error.remedy)


def require_one_format(*, as_json: bool, as_markdown: bool) -> None:
    if as_json and as_markdown:
        raise InputError("--json and --markdown cannot both be printed.", "Leave out one of them.")


def print_json(value: object) -> None:
    print(json.dumps(value, allow_nan=False))


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[str]], *, text_columns: int = 1, title: str | None = None
) -> None:
    """A table whose first `text_columns` are aligned left, and the rest, the figures, right."""
    from rich import box
    from rich.table import Table

    if title:
        say(title, style="bold")
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, name in enumerate(header):
        table.add_column(plain(name), justify="left" if index < text_columns else "right", overflow="fold")
    for row in rows:
        table.add_row(*map(plain, row))
    console().print(table, soft_wrap=False)
