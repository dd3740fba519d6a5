"""The places where a reply's `Plain` text chooses an option: stated, on a line of its own, or in passing.

Every pattern looks at a bounded stretch of text, so the time is linear in the reply's length.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from itertools import pairwise

from bench.graders.asides import is_reported_error
from bench.graders.choice.cues import pattern
from bench.graders.choice.markup import BOX_START
from bench.graders.choice.options import Named, Options

_ANSWER = "(?:<answer>|<best> <option>)"
_STATES = pattern(
    rf"{_ANSWER}(?:(?:[ ,][^.:\n]{{0,100}}?)?? <is|would be>|[\"']? ?(?:[:=>→–—]|- |\|(?=[^|\n]+\|?$)))"
    rf"|<is|would be>(?: \w+)? <the> (?:<best> )?{_ANSWER}"  # German may put the verb first.
    rf"|^[^\w\n]{{0,8}}(?:(?:\w+ )?{_ANSWER}$|(?<!- )<heading> ?[:=]+>?)|<I choose>|答案[是为:]|{BOX_START}"
)
_B_FOLLOWS = pattern(r"(?!\.\n).{0,600}\n\W{0,4}(?:<option> )?B[).:]")
_ENTRY = pattern(r"^(?!- .$)(?:[-#>• ]|\d+\. ){0,6}(?:<option> )?(\(?([A-Za-z])(?:\)|[.:](?= |$)| [-–—] |$))")
_OPENS_A_REVIEW = pattern("(?!.*<best>).*<let us>(?!.*<so>)")
_LETTER = pattern(r"(?<![\w'^/\\-])(<option> )?(\(?[A-Z])(?!\w)")
_IS = r"[\"“”)]?(?: \([^()\n]{1,80}\))?(?: <is|would be>| as)?(?: <so|filler>)?"
_IS_THE_ANSWER = pattern(rf"{_IS} <the> {_ANSWER}(?! (?:that|which|with|for)\b)")
_IS_RIGHT = pattern(rf"{_IS} (?:<the> (?:\w+ )?)?<best>(?! [a-z]+\.)")
_POINTS = pattern(r"(?:<is|would be|so|fits|wait|that is wrong|that>|[Ii]t's)(?: to| with| <the>)?[,:]? $")
_SENTENCE_END = pattern(r"(?<!\be\.g)[.!?][\"”]?(?: |$)|\n")
_CLAUSE_END = pattern(r"[,;:](?! dass)|<but|so|because>|\b(?:and|und)\b")
# These decide how a sentence means what it says. The first three look at the words before the statement.
_IN_OWN_NAME = pattern(r"(?:\W|\d|<the|best|filler>)*+$|.*<I>")
_DISOWNS = pattern(
    r"<wrong>(?! <is> $)|(?:<not>|n't)(?:,? <say|the|best|that>)* $"
    r"|(?:<not>|n't)(?: \w+)? whether\b"
)
_SUPPOSES = pattern(r"<if|often>|(?<!\bI )(?<![Ww]e )(?<![Ii]ch )<say>(?!.*<I>)|<other>[ -](?:<best> )?$")
_CONDITION = pattern(r"[^.\n]{0,12}?\?|,?(?: <is> <best>)? <only for>")
_BEFORE, _AFTER = 200, 600
_MOST_STATEMENTS = 200


class Force(IntEnum):
    MENTIONED = 1  # It is known as C. Oslo.
    SUPPOSED = 2  # Maybe the answer is (C).
    POINTED_AT = 3  # That matches option C.
    OWN_LINE = 4
    SOFTLY_STATED = 5  # The answer would be (C). The answer is Oslo. Books add that the answer is (C).
    STATED = 6


@dataclass(frozen=True, slots=True)
class Statement:
    start: int
    end: int
    force: Force
    named: Named
    concludes: bool


def statements(text: str, options: Options) -> list[Statement]:
    found = [*_stated(text, options), *_on_own_line(text, options), *_in_passing(text, options)]
    return found or list(_text_at_the_end(text, options))


def _stated(text: str, options: Options) -> Iterator[Statement]:
    """As in "The answer is (B)"."""
    for cue in list(_STATES.finditer(text))[-_MOST_STATEMENTS:]:
        named = options.named_by(text[cue.end() : cue.end() + _AFTER])
        if not named or (cue[0] == BOX_START and not named.letters <= options.letters):
            continue
        # Option A with option B below it is the start of a list.
        if named.letters != {"A"} or not _B_FOLLOWS.match(text, cue.end() + named.length):
            is_soft = named.by_text or pattern("<would be>").search(cue[0])
            force = Force.SOFTLY_STATED if is_soft else Force.STATED
            yield from _as_meant(text, cue.start(), cue.end() + named.length, force, named)


def _on_own_line(text: str, options: Options) -> Iterator[Statement]:
    """An option that fills a line or follows a lead-in, and is not one of a list."""
    entries = [entry for entry in _ENTRY.finditer(text) if entry[2].upper() in options.letters]
    listed = {
        entry
        for first, second in pairwise(entries)
        if first[2] < second[2] and not text[first.end() : second.start()].partition("\n")[2].endswith(":\n")
        for entry in (first, second)
    }
    for entry in entries[-_MOST_STATEMENTS:]:
        start, lead_in = entry.start(1), sentence_before(text, max(0, entry.start() - 1))
        named = options.lettered(text[start : start + _AFTER])
        if not named or entry in listed or _OPENS_A_REVIEW.match(lead_in):
            continue
        end = start + named.length
        is_announced = entry[2].isupper() and (lead_in.endswith(":") or not entry.start())
        if is_announced or pattern(r"[.:\"“”)]*$").match(text, end):
            concludes = end + 1 >= len(text) or bool(pattern("<so>").search(lead_in))
            yield Statement(start, end, Force.OWN_LINE, named, concludes)


def _in_passing(text: str, options: Options) -> Iterator[Statement]:
    """As in "B is correct", "which matches option B" and "it is known as B. a leak"."""
    end = 0
    for found in list(_LETTER.finditer(text))[-_MOST_STATEMENTS:]:
        at = found.start(2)
        named = options.lettered(text[at : at + _AFTER])
        if at >= end and named and named.letters <= options.letters:
            end = at + named.length
            if force := _force_in_passing(text, found, end):
                yield from _as_meant(text, found.start(), end, force, named)


def _force_in_passing(text: str, letter: re.Match[str], end: int) -> Force | None:
    if _IS_THE_ANSWER.match(text, end):
        return Force.STATED
    before, after = sentence_before(text, letter.start()), _CLAUSE_END.split(sentence_after(text, end))[0]
    if pattern("<wrong|not>|n't").search(after):
        return None
    # A bare capital may be a variable, or belong to the word before it, as in "vitamin C".
    is_an_option = letter[1] or end - letter.start() > 2 or pattern("<option> <is> $").search(before)
    is_pointed_at = _POINTS.search(before)
    if _IS_RIGHT.match(text, end) and (is_an_option or is_pointed_at or not before[-2:-1].isalpha()):
        return Force.POINTED_AT
    if is_pointed_at and not after[1:2].isalnum() and (is_an_option or end + 1 >= len(text)):
        return Force.POINTED_AT
    is_quoted = end - letter.start(2) > 4 and pattern(r"[^\W\d]").search(before)
    is_favoured = (before or letter[1]) and pattern("<best|fits>").search(f"{before} {after}")
    return Force.MENTIONED if is_quoted or (is_an_option and is_favoured) else None


def _text_at_the_end(text: str, options: Options) -> Iterator[Statement]:
    """For a reply without a letter: "Paris", "So the capital is Paris." or "Ana is the most likely one."."""
    start = len(text) - 1 - len(sentence_before(text, len(text) - 1))
    sentence, *praise = pattern(" <is> <the> <best>").split(text[start:])
    if praise or not start or pattern(r"<so|best>.*\.$").search(sentence):
        for verb in pattern(r"\A|<is>").finditer(sentence):
            if (named := options.named_by(sentence[verb.end() :])) and named.by_text:
                yield from _as_meant(text, start, start + verb.end() + named.length, Force.MENTIONED, named)


def _as_meant(text: str, start: int, end: int, force: Force, named: Named) -> Iterator[Statement]:
    """The statement with the force that its sentence leaves it. Nothing if the sentence speaks against it."""
    before, after = sentence_before(text, start), sentence_after(text, end)
    clause = _CLAUSE_END.split(before)[-1]
    concludes = bool(pattern("<so>").search(before))
    is_meant_as_final = concludes or pattern(f"{BOX_START}|<final>").match(text, start)
    if not is_meant_as_final and not _IN_OWN_NAME.match(clause):
        force = min(force, Force.SOFTLY_STATED)
    is_overruled = force < Force.STATED and pattern("<but>.*<wrong>").search(after)
    if is_overruled or _DISOWNS.search(clause) or pattern(" <is> <wrong|not>").match(after):
        return
    # A supposition ends at "but" or "so".
    is_supposed = _SUPPOSES.search(pattern("<but|so>").split(before)[-1]) or _CONDITION.match(text, end)
    if is_supposed or is_reported_error(text, start):
        force = min(force, Force.SUPPOSED)
    yield Statement(start, end, force, named, concludes)


def sentence_before(text: str, position: int) -> str:
    return _SENTENCE_END.split(text[max(0, position - _BEFORE) : position])[-1]


def sentence_after(text: str, position: int) -> str:
    return _SENTENCE_END.split(text[position : position + _BEFORE], maxsplit=1)[0]
