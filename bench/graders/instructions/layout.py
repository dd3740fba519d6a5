"""Paragraphs, sections, lists and lines."""

import re
from collections import Counter
from itertools import pairwise, takewhile

from bench.graders.instructions.checker import Count, Phrase, Position, checker
from bench.graders.instructions.english import Model
from bench.graders.instructions.tally import Tally, counted
from bench.graders.instructions.text import Text, bare

_DASH_BULLET = re.compile(r"^[^\S\n]*+-", re.MULTILINE)
# After a lone star, the line break is the next character, and the match takes in the line that follows.
_STAR_BULLET = re.compile(r"^[^\S\n]*+\*[^*].*", re.MULTILINE)


def _divided(text: Text, divider: str) -> list[str] | None:
    """The non-blank pieces, stripped. None if a blank one stands between two dividers."""
    pieces = [piece.strip() for piece in text.raw.split(divider)]
    return [piece for piece in pieces if piece] if all(pieces[1:-1]) else None


@checker("length_constraints:number_paragraphs")
def paragraph_count(text: Text, num_paragraphs: Count) -> Tally:
    paragraphs = _divided(text, "***")
    if paragraphs is None:
        return Tally(False, "text between all dividers", "an empty paragraph")
    return counted(len(paragraphs), "exactly", num_paragraphs, "paragraph(s)")


@checker("combination:two_responses")
def has_two_responses(text: Text) -> Tally:
    responses = _divided(text, "******")
    if responses is None:
        return Tally(False, "text between all dividers", "an empty response")
    if len(responses) != 2:
        return counted(len(responses), "exactly", 2, "response(s)")
    return counted(len(set(responses)), "exactly", 2, "different response(s)")


@checker("length_constraints:nth_paragraph_first_word")
def paragraph_starts_with(
    text: Text, num_paragraphs: Count, nth_paragraph: Position, first_word: Phrase
) -> bool | Tally:
    # Blank pieces do not count as paragraphs, yet they do take up a position.
    pieces = [piece.split() for piece in text.raw.split("\n\n")]
    if not (tally := counted(sum(map(bool, pieces)), "exactly", num_paragraphs, "paragraph(s)")):
        return tally
    if nth_paragraph > num_paragraphs or not pieces[nth_paragraph - 1]:
        return False
    opening = pieces[nth_paragraph - 1][0].lstrip("'").lstrip('"')
    return re.split(r"""[.,?!'"]""", opening, maxsplit=1)[0].lower() == first_word.lower()


@checker("detectable_format:multiple_sections")
def section_count(text: Text, section_spliter: Phrase, num_sections: Count) -> Tally:
    headings = re.findall(rf"{re.escape(section_spliter.strip())}\s?\d+", text.raw)
    return counted(len(headings), "at least", num_sections, "section(s)")


@checker("detectable_format:number_bullet_lists")
def bullet_count(text: Text, num_bullets: Count) -> Tally:
    count = len(_DASH_BULLET.findall(text.raw)) + len(_STAR_BULLET.findall(text.raw))
    return counted(count, "exactly", num_bullets, "bullet point(s)")


@checker("format:list")
def uses_separator(text: Text, sep: Phrase) -> Tally:
    return counted(text.raw.count(sep), "at least", 2, "use(s) of the separator")


@checker("format:sub-bullets")
def bullets_have_sub_bullets(text: Text) -> bool:
    return all("-" in bullet for bullet in text.raw.split("*")[1:])


@checker("format:no_bullets_bullets", Model.SENTENCES)
def sentences_then_bullets(text: Text) -> bool:
    lines = [line.strip() for line in text.lines]
    prose = list(takewhile(lambda line: line and not line.startswith("*"), lines))
    bullets = lines[len(prose) :]
    if bullets[:1] == [""]:
        del bullets[0]
    return (
        len(bullets) >= 2
        and all(line.startswith("*") for line in bullets)
        and sum(len(text.english.sentences(line)) for line in prose) >= 2
    )


@checker("format:newline")
def one_word_on_each_line(text: Text) -> Tally:
    words = bare(text.raw).strip()
    lines = sum(map(bool, words.split("\n")))
    return counted(lines, "exactly", len(words.split()), "line(s), one for each word")


def _without_most_blanks(lines: list[str]) -> list[str]:
    """The official checker deletes blank lines from the list that it is walking, and so misses some.

    Each blank line that it meets deletes the earliest equal one, and hides the line after itself.
    """
    deletions: Counter[str] = Counter()
    walk = iter(lines)
    for line in walk:
        if not line.strip():
            deletions[line] += 1
            next(walk, None)
    kept = []
    for line in lines:
        if deletions[line]:
            deletions[line] -= 1
        else:
            kept.append(line)
    return kept


@checker("format:line_indent")
def lines_form_stairs(text: Text) -> bool:
    indents = (len(line) - len(line.lstrip(" ")) for line in _without_most_blanks(text.lines))
    return all(a < b for a, b in pairwise(indents))


@checker("format:no_whitespace")
def has_no_whitespace(text: Text) -> bool:
    return text.chunks == [text.raw]
