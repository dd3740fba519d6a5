"""The rows of a user's file of items: JSON Lines, a JSON list, or CSV as a spreadsheet saves it."""

import csv
import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any, NoReturn

from bench.core.errors import InputError
from bench.core.text import Notify
from bench.datasets.tables import parse_json, parse_json_lines
from bench.datasets.text import read_lines

MAX_CHARACTERS = 200_000_000
MAX_ITEMS = 100_000

_MOST_TITLE_LINES = 20
_DELIMITERS = ",;\t|"
_OTHER_NAMES = {
    "question": ("problem", "prompt", "frage", "aufgabe"),
    "answer": ("answers", "correctanswer", "correct", "target", "gold", "antwort", "lösung"),
    "options": ("choices", "optionen"),
    "subject": ("category", "topic", "thema", "kategorie"),
    "id": ("questionid",),
}
_COLUMNS = "The first row names the columns, and `question` and `answer` are among them."
_QUOTE = 'Put a cell in quotes if it holds a separator or a line break, and double each " inside it.'


@dataclass(frozen=True, slots=True)
class Row:
    path: Path
    place: str
    """Such as `line 3`."""
    cells: dict[str, Any]
    """By name, in lower case and without spaces, hyphens or underscores."""
    decimal_comma: bool = False
    """Semicolons separate the cells, as they do where a spreadsheet writes 0,5 for a half."""

    def text(self, name: str) -> str:
        """A cell's text, which is empty if there is no such cell."""
        return self.as_text(self.cells.get(name), name)

    def required(self, name: str) -> str:
        return self.text(name) or self.refuse(
            f"`{name}` is missing or empty", "Fill it in, or remove the row."
        )

    def as_text(self, value: Any, name: str) -> str:
        if isinstance(value, list | dict) or (isinstance(value, float) and not math.isfinite(value)):
            self.refuse(f"`{name}` is neither text nor a number", "Write it as text.")
        if isinstance(value, float):
            return f"{Decimal(repr(value)).normalize():f}"
        return "" if value is None else value.strip() if isinstance(value, str) else json.dumps(value)

    def refuse(self, cause: str, remedy: str) -> NoReturn:
        raise InputError(f"{self.path}, {self.place}: {cause}.", remedy)


def read_rows(path: Path, encoding: str | None, notify: Notify) -> list[Row]:
    """The content decides how a file is read, whatever its name ends in."""
    lines = list(read_lines(path, encoding, max_characters=MAX_CHARACTERS, notify=notify))
    _blank_code_fence(lines)
    _blank_json_comments(lines)
    start = next((line.lstrip()[0] for line in lines if line.strip()), None)
    if start is None:
        raise InputError(f"{path} is empty.", "Write one item in each row.")
    rows = []
    for row in _from_json(path, lines) if start in "{[" else _from_csv(path, lines):
        rows.append(row)
        if len(rows) > MAX_ITEMS:
            raise InputError(f"{path} has more than {MAX_ITEMS:,} items.", "Split it into several tasks.")
    if not rows:
        raise InputError(f"{path} has no items.", "Write one item in each row.")
    return rows


def _blank_code_fence(lines: list[str]) -> None:
    """Items copied from a chat come inside a Markdown code block."""
    filled = [number for number, line in enumerate(lines) if line.strip()]
    if filled and lines[filled[0]].startswith("```") and lines[filled[-1]].strip() == "```":
        lines[filled[0]] = lines[filled[-1]] = "\n"


def _blank_json_comments(lines: list[str]) -> None:
    """JSON has no comments, but people write them. In CSV such a line may be a row."""
    kept = ["\n" if line.lstrip().startswith(("#", "//")) else line for line in lines]
    if next((line for line in kept if line.strip()), "").lstrip().startswith("{"):
        lines[:] = kept


def _from_json(path: Path, lines: list[str]) -> Iterator[Row]:
    found: Iterator[tuple[str, Any]]
    if next(line for line in lines if line.strip()).lstrip().startswith("["):
        listed = parse_json("".join(lines), str(path))
        found = ((f"item {number}", value) for number, value in enumerate(listed, start=1))
    else:
        found = ((f"line {number}", row) for number, row in parse_json_lines(lines, path))
    for place, value in found:
        if not isinstance(value, dict):
            raise InputError(f"{path}, {place} is not a JSON object.", "Write each item as one object.")
        yield Row(
            path, place, dict(zip(_distinct(list(value), f"{path}, {place}"), value.values(), strict=True))
        )


def _from_csv(path: Path, lines: list[str]) -> Iterator[Row]:
    title_lines, delimiter = _find_header(path, lines)
    records = _records(path, lines, title_lines, delimiter)
    place, header = next(records)
    names = _distinct(header, f"{path}, {place}")
    for place, cells in records:
        if cells == header:
            continue
        row = Row(path, place, dict(zip(names, cells, strict=False)), decimal_comma=delimiter == ";")
        width = max(column for column, name in enumerate(names, start=1) if name)
        if any(cells[width:]):
            row.refuse(f"the row has {len(cells)} cells, but the header has {width}", _QUOTE)
        yield row


def _records(path: Path, lines: list[str], skipped: int, delimiter: str) -> Iterator[tuple[str, list[str]]]:
    """The rows that hold anything, each with the line that it starts on."""
    csv.field_size_limit(MAX_CHARACTERS)
    reader = csv.reader(lines[skipped:], delimiter=delimiter, skipinitialspace=True, strict=True)
    line = skipped + 1
    try:
        for record in reader:
            if any(cells := [cell.strip() for cell in record]):
                yield f"line {line}", cells
            line = skipped + reader.line_num + 1
    except csv.Error:
        raise InputError(f"{path}, line {line}: a quote is not closed where its cell ends.", _QUOTE) from None


def _find_header(path: Path, lines: list[str]) -> tuple[int, str]:
    """How many lines come before the header, and what separates its cells."""
    filled = ((number, line) for number, line in enumerate(lines) if line.strip(f"{_DELIMITERS} \n"))
    for _, (number, line) in zip(range(_MOST_TITLE_LINES), filled, strict=False):
        for delimiter in _DELIMITERS:
            names = _names(line.split(delimiter, 1000))
            if "question" in names and ("answer" in names or "answerindex" in names):
                return number, delimiter
    raise InputError(f"{path} is not JSON, and has no header with a question and an answer.", _COLUMNS)


def _names(header: list[str]) -> list[str]:
    names = [re.sub(r'[\s_"-]', "", cell).casefold() for cell in header]
    for name, others in _OTHER_NAMES.items():
        other = next((other for other in others if other in names), None)
        if other and name not in names:
            names = [name if found == other else found for found in names]
    return names


def _distinct(header: list[str], place: str) -> list[str]:
    names, seen = _names(header), set()
    for name, written in zip(names, header, strict=True):
        if name and name in seen:
            raise InputError(f"{place}: there are two columns {written[:40]!r}.", "Rename or remove one.")
        seen.add(name)
    return names
