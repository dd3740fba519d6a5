"""A result as Markdown, for a forum or a model card. Whatever it is given stays text there."""

import re
import shlex
from collections.abc import Iterable, Sequence

# An underscore inside a word marks nothing, so names such as Q4_K_M stay readable in the source.
_SPECIAL = re.compile(
    r"[\\`*\[\]<>|&~$#@{}]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.|^[-+=]", re.IGNORECASE
)
_LIST_NUMBER = re.compile(r"^([0-9]+)([.)] )")
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def escaped(text: str) -> str:
    """`text` on one line, with no markup, link or mention in it."""
    return _SPECIAL.sub(r"\\\g<0>", _CONTROLS.sub(" ", text).strip())


def table(header: Sequence[str], rows: Iterable[Sequence[str]], *, text_columns: int = 1) -> str:
    """The first `text_columns` are aligned left, and the rest, the figures, right."""
    rule = [":--" if column < text_columns else "--:" for column in range(len(header))]
    cells = [[*map(_cell, row), *[""] * (len(header) - len(row))] for row in (header, *rows)]
    return "\n".join(f"| {' | '.join(row)} |" for row in (cells[0], rule, *cells[1:]))


def post(
    lead: str,
    header: Sequence[str],
    rows: Iterable[Sequence[str]],
    *,
    text_columns: int = 1,
    notes: Iterable[str] = (),
    hardware: Iterable[str | None] = (),
    command: Sequence[str] = (),
) -> str:
    """A sentence, its table, and what a reader needs to trust it and to repeat it."""
    machines = "; ".join(dict.fromkeys(filter(None, hardware))) or "not recorded"
    lines = [_LIST_NUMBER.sub(r"\1\\\2", escaped(note)) for note in (*notes, f"Hardware: {machines}.")]
    parts = [
        f"**{escaped(lead)}**",
        table(header, rows, text_columns=text_columns),
        "\n".join(f"- {line}" for line in lines),
    ]
    if command:
        parts.append(f"```sh\n{shlex.join(_CONTROLS.sub(' ', word) for word in command)}\n```")
    return "\n\n".join(parts)


def _cell(text: str) -> str:
    # A sign starts no list inside a table, and figures read better without the backslash.
    return re.sub(r"^\\(?=[-+=])", "", escaped(text))
