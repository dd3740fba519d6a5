"""Read the one code or whole number that a reply gives as its answer."""

import re

_STATEMENT = re.compile(r"\banswer\b[*_]{0,2}(?: is\b[*_]{0,2}:?|:)[*_\s]*+", re.IGNORECASE)
_NUMBER = re.compile(r"(?<![^\W_])(?<![.,-])-?\d++(?:,\d{3}(?!\d))*+(?:\.\d++)?(?![^\W_]|-\d)")
_WORKING = re.compile(r"[\d ,+×x*/()=-]{1,200}=")
_ASIDE = re.compile(r"\((?![^()]{0,200}\bor\b)[^()]{0,200}\)")
_SENTENCE_END = re.compile(r"(?<=\.)\s+(?=[A-Z][a-z ])(?!Or\b)|\n\s*+(?=\(?[A-Z][a-z ])(?!Or\b)")
_DENIAL = re.compile(r"(?:\bnot|n['’]t|\bnever)(?: be)?[ *_`]*$", re.IGNORECASE)
_DASHES = str.maketrans(dict.fromkeys("‐‑‒–−", "-"))


def read_value(answer: str, like: str) -> tuple[str, str] | None:
    """The value, and the reply's words for it. `like` shows its form: a number, or a code such as ORD-48213.

    What follows the last "Answer:" counts, or else the whole reply. None unless that has just one value of
    this form, so that a list of candidates is no answer.
    """
    prefix = like.rpartition("-")[0]
    form = re.compile(rf"(?<![^\W_]){re.escape(prefix)}-\d++", re.IGNORECASE) if prefix else _NUMBER
    text = answer.translate(_DASHES)
    starts = [statement.end() for statement in _STATEMENT.finditer(text)]
    ends = [*starts[1:], len(text)]
    statements = (_stated(form, text, *span) for span in reversed([*zip(starts, ends, strict=False)]))
    values = {_plain(found[0]): found for found in next(filter(None, statements), form.finditer(text))}
    if len(values) != 1:
        return None
    [(value, found)] = values.items()
    if _DENIAL.search(text, max(0, found.start() - 20), found.start()):
        return None
    return value, answer[found.start() : found.end()]


def _stated(form: re.Pattern[str], text: str, start: int, end: int) -> list[re.Match[str]]:
    """The values in one statement, without those of a working or an aside."""
    if sentence_end := _SENTENCE_END.search(text, start, end):
        end = sentence_end.start()
    if working := _WORKING.match(text, start, end):
        start = working.end()
    values = list(form.finditer(text, start, end))
    if len(values) > 1 and (aside := _ASIDE.search(text, values[0].end(), end)):
        return [found for found in values if not aside.start() < found.start() < aside.end()]
    return values


def _plain(value: str) -> str:
    return re.sub(r"\.0+$", "", value.replace(",", "")).upper()
