"""A user's own math items."""

import re
from decimal import Decimal

from bench.datasets.rows import Row
from bench.graders.math.latex import clean_gold, last_box
from bench.tasks.base import Item
from bench.tasks.kinds.math import BoxedMath
from bench.tasks.own.base import OwnTask

_WITH_COMMA = re.compile(r"-?\d+,\d+")
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")
_GERMAN_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}(?:\.\d{3})+(?:,\d+)?")
_SPACED_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}(?: \d{3})+(?:[.,]\d+)?")
_SCIENTIFIC = re.compile(r"-?\d+(?:[.,]\d+)?[Ee][-+]?\d{1,3}")
_RESHAPED = re.compile(
    r"-?\d+(?:[.,]\d+)?[Ee]\+0*(?:1[1-9]|[2-9]\d|[1-9]\d\d)"  # A long number, which has lost digits.
    r"|\d\d?(?:-|\. ?)[A-Z][a-zä]{2}|[A-Z][a-zä]{2}[- ]\d\d"  # A fraction, taken for a date.
    r"|\d{4}-\d\d-\d\d.*|\d\d?([./])\d\d?\1\d{4}"
    r"|\(\d+(?:\.\d+)?\)|[\d.,]+-"  # A negative number in an accountant's format.
    r"|#[A-Z/0]+[!?]?"
)


class OwnMath(OwnTask[str], BoxedMath):
    def make_item(self, id: str, row: Row) -> Item[str]:
        return Item(id, self.messages(row.required("question")), self._gold(row))

    def _gold(self, row: Row) -> str:
        # A worked solution in the style of GSM8K ends in "#### 18".
        gold = clean_gold(row.required("answer").rpartition("\n#### ")[2])
        if _RESHAPED.fullmatch(gold):
            row.refuse(
                f"the answer {gold!r} looks as if a spreadsheet had changed it",
                "Format the column as text, and type the answer again in full.",
            )
        if last_box(rf"\boxed{{{gold}}}") != gold or not gold.isprintable():
            row.refuse(
                f"the answer {gold[:40]!r} cannot stand in a box",
                r"Write it on one line, with matching braces. In JSON, each backslash is written \\.",
            )
        if _SCIENTIFIC.fullmatch(gold):
            return f"{Decimal(gold.replace(',', '.')):f}"
        return gold if row.is_number("answer") else self._with_decimal_point(row, gold)

    def _with_decimal_point(self, row: Row, gold: str) -> str:
        if _SPACED_THOUSANDS.fullmatch(gold):
            return gold.replace(" ", "").replace(",", ".")
        comma_is_decimal = row.decimal_comma or self.language == "de"
        if _THOUSANDS.fullmatch(gold):
            is_ambiguous = comma_is_decimal
        elif comma_is_decimal and _GERMAN_THOUSANDS.fullmatch(gold):
            return gold.replace(".", "").replace(",", ".")
        elif _WITH_COMMA.fullmatch(gold) and comma_is_decimal:
            return gold.replace(",", ".")
        else:
            is_ambiguous = bool(_WITH_COMMA.fullmatch(gold))
        if is_ambiguous:
            row.refuse(
                f"the answer {gold!r} can be read in two ways",
                "Write 1250 without a separator, a decimal with a point and a last zero (1.2500), "
                "and a list with a space after each comma.",
            )
        return gold


TASK = OwnMath
