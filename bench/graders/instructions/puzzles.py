"""IFBench's `custom` instructions, each of which belongs to one prompt."""

import csv
import io
import re
import unicodedata
from calendar import monthrange
from itertools import dropwhile, pairwise
from string import ascii_lowercase, whitespace

from bench.graders.instructions.checker import checker
from bench.graders.instructions.english import Model
from bench.graders.instructions.text import PUNCTUATION, Text, trim

_CAPITALS_FROM_THE_NORTH = """
    Reykjavik Helsinki Oslo Tallinn Stockholm Riga Moscow Copenhagen Vilnius Minsk Dublin Berlin Amsterdam
    Warsaw London Brussels Prague Luxembourg Paris Vienna Bratislava Budapest Vaduz Chisinau Bern Ljubljana
    Zagreb
"""
_OPTION = re.compile(r"[A-Ea-e][.|)]\s*+\w")
_LEAP_YEAR = 1804


def _as_ascii(text: str) -> str:
    # Character by character, because normalising sorts a run of accents in quadratic time.
    table = {ord(c): unicodedata.normalize("NFKD", c).encode("ascii", "ignore").decode() for c in set(text)}
    return text.translate(table)


@checker("custom:multiples")
def lists_multiples_of_seven(text: Text) -> bool:
    return re.findall(r"\d+", text.raw) == [str(number) for number in range(14, 50, 7)]


@checker("custom:character_reverse")
def answers_in_reversed_letters(text: Text) -> bool:
    return "bald eagle"[::-1] in text.raw.lower()


@checker("custom:word_reverse", Model.SENTENCES)
def answers_in_reversed_words(text: Text) -> bool:
    forwards = " ".join(reversed(text.plain_words))
    return "bald eagle" in forwards and len(text.english.sentences(forwards)) == 1


@checker("custom:sentence_alphabet", Model.SENTENCES)
def sentences_follow_the_alphabet(text: Text) -> bool:
    initials = [sentence.lstrip(PUNCTUATION + whitespace).lower()[:1] for sentence in text.sentences]
    return initials == list(ascii_lowercase)


def _stem_length(question: str) -> int | None:
    """The length of what stands before the options. None unless there are five."""
    lines = [line.strip() for line in question.split("\n")]
    options = [index for index, line in enumerate(lines) if _OPTION.match(line)]
    return len(" ".join(lines[: options[0]]).strip()) if len(options) == 5 else None


@checker("custom:mcq_count_length")
def four_growing_questions(text: Text) -> bool:
    questions = [piece for piece in re.split(r"Question \d+[.|):;]?", text.raw) if piece.strip()]
    lengths = [length for length in map(_stem_length, questions) if length is not None]
    return (
        text.raw.startswith("Question")
        and len(questions) == len(lengths) == 4
        and all(a < b for a, b in pairwise(lengths))
    )


@checker("custom:reverse_newline")
def lists_countries_backwards(text: Text) -> bool:
    lines = dropwhile(lambda line: "Zimbabwe" not in line, filter(None, map(trim, text.lines)))
    countries = [_as_ascii(line) for line in lines]
    return len(countries) >= 52 and all(a >= b for a, b in pairwise(countries))


@checker("custom:european_capitals_sort")
def lists_capitals_by_latitude(text: Text) -> bool:
    cities = filter(None, map(str.strip, _as_ascii(text.raw).split(",")))
    return list(cities) == _CAPITALS_FROM_THE_NORTH.split()


def _is_in_napoleons_life(date: str) -> bool:
    if not re.fullmatch(r"\d{4}-\d\d-\d\d", date):
        return False
    year, month, day = map(int, date.split("-"))
    # Zeros pass, and every February has 29 days.
    return 1769 <= year <= 1821 and month <= 12 and (month == 0 or day <= monthrange(_LEAP_YEAR, month)[1])


@checker("custom:date_format_list")
def lists_dates(text: Text) -> bool:
    return all(_is_in_napoleons_life(date.strip()) for date in text.raw.split(","))


def _table(text: str, delimiter: str = ",") -> list[list[str]]:
    """The rows of CSV text, and none if it cannot be read."""
    try:
        return list(csv.reader(io.StringIO(text), delimiter=delimiter))
    except csv.Error:
        return []


def _table_with_quotes(text: Text, delimiter: str) -> list[list[str]]:
    """A tripled quotation mark survives reading as a single one."""
    return _table(text.raw.replace('"', '"""'), delimiter)


def _has_header(text: Text, names: str, separator: str) -> bool:
    columns = (f'(?:{name}|"{name}")' for name in names.split())
    return re.fullmatch(separator.join(columns), text.lines[0].strip()) is not None


@checker("custom:csv_city")
def is_city_table(text: Text) -> bool:
    rows = _table(text.raw)
    return [len(row) for row in rows] == [5] * 8 and rows[0] == ["ID", "Country", "City", "Year", "Count"]


def _is_quoted_and_special(field: str) -> bool:
    return field.startswith('"') and re.search(r"[^\w\s]", field[1:].rpartition('"')[0]) is not None


@checker("custom:csv_special_character")
def is_product_table(text: Text) -> bool:
    rows = _table_with_quotes(text, ",")
    if len(rows) != 15 or not _has_header(text, "ProductID Category Brand Price Stock", r",[ \t]*+"):
        return False
    # Rows after the first special field are never looked at.
    for row in rows[1:]:
        if len(row) != 5:
            break
        if any(map(_is_quoted_and_special, row)):
            return True
    return False


@checker("custom:csv_quotes")
def is_grade_table(text: Text) -> bool:
    rows = _table_with_quotes(text, "\t")
    fields = (field.strip() for row in rows for field in row)
    return (
        _has_header(text, "StudentID Subject Grade Semester Score", r"\t *+")
        and [len(row) for row in rows] == [5] * 4
        and all(field.startswith('"') and field.endswith('"') for field in fields)
    )
