"""One row of a user's file of items: the names of its columns, and what its cells may hold."""

import json
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any, NoReturn

from bench.core.errors import InputError

MOST_TITLE_ROWS = 19

_OTHER_NAMES = {
    "question": ("problem", "prompt", "frage", "aufgabe"),
    "answer": ("answers", "correctanswer", "correct", "target", "gold", "antwort", "lösung"),
    "options": ("choices", "optionen"),
    "subject": ("category", "topic", "thema", "kategorie"),
    "system": ("systemprompt", "systemmessage"),
    "id": ("questionid",),
}
ACCEPTED_NAMES = (
    "`question` (or problem, prompt, Frage, Aufgabe) and "
    "`answer` (or answers, correct answer, correct, target, gold, Antwort, Lösung)"
)
RETYPE = "Format the column as text, and type the value again in full."

_MONTH = "(?:Jan|Feb|Mar|Mär|Mrz|Apr|May|Mai|Jun|Jul|Aug|Sept?|Oct|Okt|Nov|Dec|Dez)"
_DAMAGE = re.compile(
    rf"\d\d?-{_MONTH}(?:-\d\d)?|\d\d\. ?{_MONTH}|{_MONTH}-\d\d"  # 1/2 or 1-2, taken for a date.
    r"|\d\d-(?:janv|févr|mars|avr|mai|juin|juil|août|sept?|oct|nov|déc|ene|feb|mar|abr|may|ju[nl]|ago|dic)"
    r"|\d{4}-\d\d-\d\d 00:00:00"  # The same after a detour through pandas.
    r"|-?\d(?:[.,]\d+)?E\+(?:1[1-9]|[2-9]\d|[1-9]\d\d)"  # A long number, which has lost digits.
    r"|#[¡¿]?[A-ZÀ-ÞА-Я/0]{3,}[!?]|#N/A|#NV|(?:Err|Fehler):5\d\d|#{7,}"  # Text that was run as a formula.
)
# Where the decimal sign is a comma, 1.25 is taken for January 2025.
_DAMAGE_WITH_DECIMAL_COMMA = re.compile(rf"{_MONTH} \d\d")


class Cell(str):
    """The text of a workbook's cell, with what the workbook says about it."""

    is_number = False
    fault: str | None = None
    """Why the text cannot be trusted. It matters only if the column is used."""
    remedy = RETYPE


@dataclass(frozen=True, slots=True)
class Row:
    path: Path
    place: str
    """Such as `line 3`."""
    cells: dict[str, Any]
    """By name, in lower case and without spaces, hyphens or underscores."""
    is_json: bool = False
    decimal_comma: bool = False
    """Semicolons separate the cells, as they do where a spreadsheet writes 0,5 for a half."""

    def label(self, name: str) -> str:
        """The text of a cell that neither the model nor the grader sees. Empty if there is no such cell."""
        return self._as_text(self.cells.get(name), name)

    def text(self, name: str) -> str:
        return self.checked(self.cells.get(name), name)

    def required(self, name: str) -> str:
        return self.text(name) or self.refuse(
            f"`{name}` is missing or empty", "Fill it in, or remove the row."
        )

    def checked(self, value: Any, name: str) -> str:
        """The text of a value, unless a spreadsheet has changed it. Backticks say that it is meant so."""
        if isinstance(value, Cell) and value.fault:
            self.refuse(f"`{name}` {value.fault}", value.remedy)
        text = self._as_text(value, name)
        if self._looks_damaged(text):
            self.refuse(
                f"`{name}` is {text[:40]!r}, which looks as if a spreadsheet had changed it",
                f"{RETYPE} If it is meant so, put it between backticks: `{text[:40]}`.",
            )
        return (
            text[1:-1] if text.startswith("`") and self._looks_damaged(text[1:].removesuffix("`")) else text
        )

    def is_number(self, name: str) -> bool:
        """Whether the file says so. A comma or point in such a cell cannot be misread."""
        value = self.cells.get(name)
        return value.is_number if isinstance(value, Cell) else isinstance(value, int | float)

    def refuse(self, cause: str, remedy: str) -> NoReturn:
        raise InputError(f"{self.path}, {self.place}: {cause}.", remedy)

    def _as_text(self, value: Any, name: str) -> str:
        if isinstance(value, list | dict) or (isinstance(value, float) and not math.isfinite(value)):
            self.refuse(f"`{name}` is neither text nor a number", "Write it as text.")
        if isinstance(value, float):
            return f"{Decimal(repr(value)).normalize():f}"
        return "" if value is None else value.strip() if isinstance(value, str) else json.dumps(value)

    def _looks_damaged(self, text: str) -> bool:
        return bool(
            _DAMAGE.fullmatch(text) or (self.decimal_comma and _DAMAGE_WITH_DECIMAL_COMMA.fullmatch(text))
        )


def is_header(cells: Sequence[str]) -> bool:
    names = _names(cells)
    return "question" in names and ("answer" in names or "answerindex" in names)


def column_names(header: Sequence[str], place: str) -> list[str]:
    names, seen = _names(header), set()
    for name, written in zip(names, header, strict=True):
        if name and name in seen:
            raise InputError(f"{place}: there are two columns {written[:40]!r}.", "Rename or remove one.")
        seen.add(name)
    return names


def _names(header: Sequence[str]) -> list[str]:
    names = [re.sub(r'[\s_"-]', "", cell).casefold() for cell in header]
    for name, others in _OTHER_NAMES.items():
        other = next((other for other in others if other in names), None)
        if other and name not in names:
            names = [name if found == other else found for found in names]
    return names
