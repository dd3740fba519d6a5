"""Punctuation, quotation marks, brackets, highlights and JSON."""

import json
import re
from string import digits

from bench.graders.instructions.checker import Count, checker
from bench.graders.instructions.tally import Tally, counted
from bench.graders.instructions.text import PUNCTUATION, Text

_OPENER_OF = {")": "(", "]": "[", "}": "{"}


@checker("punctuation:no_comma")
def has_no_comma(text: Text) -> Tally:
    return counted(text.raw.count(","), "exactly", 0, "comma(s)")


@checker("count:punctuation")
def uses_every_mark(text: Text) -> bool:
    interrobang = next((mark for mark in ("?!", "!?", "‽") if mark in text.raw), None)
    return interrobang is not None and set(".,!?;:") <= set(text.raw.replace(interrobang, "", 1))


@checker("startend:quotation")
def is_quoted(text: Text) -> bool:
    answer = text.raw.strip()
    return len(answer) > 1 and answer[0] == answer[-1] == '"'


@checker("format:quotes")
def nests_quotes(text: Text) -> bool:
    # Apostrophes count as quotation marks.
    open_marks: list[str] = []
    deepest = 0
    for mark in re.findall("""["']""", text.raw):
        if open_marks[-1:] == [mark]:
            open_marks.pop()
            if deepest - len(open_marks) >= 3:
                return True
        else:
            open_marks.append(mark)
            deepest = max(deepest, len(open_marks))
    return False


@checker("format:quote_unquote")
def explains_each_quote(text: Text) -> bool:
    packed = "".join(text.raw.replace("""'"'""", "").split())
    return '""' not in packed and not packed.rstrip(digits + PUNCTUATION.replace('"', "")).endswith('"')


@checker("format:parentheses")
def nests_brackets(text: Text) -> bool:
    openers: list[str] = []
    for mark in re.findall(r"[][(){}]", text.raw):
        if mark not in _OPENER_OF:
            openers.append(mark)
        elif openers[-1:] != [_OPENER_OF[mark]]:
            openers.clear()
        elif len(openers) >= 5:
            return True
        else:
            openers.pop()
    return False


@checker("detectable_content:number_placeholders")
def placeholder_count(text: Text, num_placeholders: Count) -> Tally:
    placeholders = re.findall(r"\[[^][\n]*+\]", text.raw)
    return counted(len(placeholders), "at least", num_placeholders, "placeholder(s)")


@checker("detectable_format:number_highlighted_sections")
def highlight_count(text: Text, num_highlights: Count) -> Tally:
    spans = re.findall(r"\*([^*\n]*+)\*", text.raw) + re.findall(r"\*\*([^*\n]*+)\*\*", text.raw)
    count = sum(bool(span.strip()) for span in spans)
    return counted(count, "at least", num_highlights, "highlighted section(s)")


@checker("detectable_format:title")
def has_title(text: Text) -> bool:
    titles = (line.partition("<<")[2].rpartition(">>")[0] for line in text.lines)
    return any(title.lstrip("<").rstrip(">").strip() for title in titles)


def _find_first_of(text: str, *tags: str) -> int:
    """Where the first of `tags` that occurs at all does so, or -1."""
    return next((text.index(tag) for tag in tags if tag in text), -1)


@checker("format:thesis")
def has_italic_thesis(text: Text) -> bool:
    start = _find_first_of(text.raw, "<i>", "<em>")
    if start < 0:
        return False
    section = text.raw[start:]
    end = _find_first_of(section, "</i>", "</em>")
    # The official offsets fit <i> only, so with <em> a leftover ">" passes for text.
    return end >= 0 and bool(section[len("<i>") : end].strip() and section[end + len("</i>") :].strip())


@checker("detectable_format:json_format")
def is_json(text: Text) -> bool:
    body = text.raw.strip()
    for label in ("json", "Json", "JSON", ""):
        body = body.removeprefix(f"```{label}")
    try:
        json.loads(body.removesuffix("```").strip())
    except (ValueError, RecursionError):
        return False
    return True
