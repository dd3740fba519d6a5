"""Which option a few words name, by letter or by text. The words have been through `plain`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from string import ascii_uppercase

from bench.graders.choice.markup import plain

PLACEHOLDER = "X"
"""The prompt's stand-in for a letter, which small models repeat."""
NEGATION = re.compile(r"\b(?:not|no|none|never|neither|least|cannot|nicht|keine?)\b|n't", re.IGNORECASE)

_NOUN = r"(?i:option|choice|letter|answer|antwort(?:möglichkeit)?|buchstabe|auswahl)"
_LEAD_IN = re.compile(
    r"(?:\n>|[=-]>|[\s:\"'„“”«»⟦,—–→✅👉]|\.\.\.|- (?!\d)"
    rf"|\(?X\)?(?= ?[:=]? ?\(?[A-J]\b)(?: ?=)?|\(?{_NOUN}\b"
    r"|\(X\)(?:,? (?:where|wobei) X ?(?:=|is\b|ist\b)|(?= \w))"
    r"|(?:not|nicht) \(?[A-Z]\)?[,;]? (?:but|it's|it is|sondern)"
    r"|(?i:therefore|thus|then|hence|clearly|indeed|actually|definitely|probably|(?:most )?likely|still"
    r"|(?:almost )?certainly|simply|obviously|either|both|I think|I believe|of course|in fact"
    r"|demzufolge|letztlich|deswegen|damit|wohl|vermutlich"
    r"|also|daher|somit|demnach|deshalb|folglich|eindeutig|wahrscheinlich|entweder|die(?= option))\b){0,12}"
)
_BRACKETED = re.compile(r"[(\[<]{1,2} ?([A-Za-z]) ?[)\]>]{1,2}")
_BARE = re.compile(
    # Not a capital that starts a word, a formula or a list of Roman numerals.
    r"[(\[]?(?!I(?:,| and| und| &) I[IV])([A-Z])"
    r"(?![A-Za-zÀ-ž0-9^(#]|\+\+|['-][a-z0-9]|\.[A-Za-z]\.| ?[=+<>≈×] ?[\w(-]| ?\\[a-z])\)?"
    r"|([a-z])(?:\)|(?=\.?(?:\n|⟧|$)))"
)
# What makes a capital the start of a name, as in "D-Mark" or "D. H. Lawrence".
_REST_OF_A_NAME = re.compile(r"-[A-ZÄÖÜ][a-zäöü]|(?:\. [A-Z]){1,3}\. [A-Z][a-z]+(?![a-z]* (?:is|ist)\b)")
_AFTER_A_LETTER = re.compile(
    r" (?:because|since|as|and|or|which|is|with|but|given|based|according|not"
    r"|weil|da|denn|und|oder|ist)\b"
)
_JOINER = re.compile(
    r"[ ⟧]*+(?:,? ?(?i:and/or|and|or|und|oder|through|to|bis)\b|[/&,+]|-(?=\S)|(?=[(⟦]))"
    rf" ?(?:(?:maybe|possibly|perhaps|vielleicht) )?(?:⟦|{_NOUN} )?"
)
_OWN_CLAUSE = re.compile(
    r" (?:is|are|was|were|would|does|do|has|can|cannot|ist|sind|wäre)\b(?! (?:also|both|auch))"
)
_REJECTED = re.compile(r" (?:is|ist) (?:not|wrong|incorrect|nicht|falsch)\b")
_LETTER_LAST = re.compile(
    r"(?P<words>[^\n()]{1,100}?)(?<! from)(?<! than)(?<!like)(?<! to)(?<! of)(?<! or)(?<! als)"
    rf"(?: \((?:{_NOUN} )?|, {_NOUN} \(?)(?P<letter>[A-Z])\)?(?:\.?(?:\n|$)|\. )"
)
_HEADING = re.compile(rf"[-#>•\d. ]{{0,6}}(?:{_NOUN} )?(?:\(([A-Za-z])\)|([A-Z])(?:[.):](?: |$)| [-–—] |$))")
_PHRASE_END = re.compile(r"⟧|</|\n|(?:\.|(?<!\d)!)(?= |$)|,? (?:because|since|which|weil|denn)\b|$")
_QUANTITY = re.compile(r"(-?\d+(?:\.\d+)?)(\D*)")
_MOST_PHRASES = 6


@dataclass(frozen=True, slots=True)
class Named:
    letters: frozenset[str]
    by_text: bool = False


class Options:
    def __init__(self, texts: Sequence[str]) -> None:
        self._texts = dict(zip(ascii_uppercase, texts, strict=False))

    def __contains__(self, letter: str) -> bool:
        return letter in self._texts

    @cached_property
    def _plain(self) -> dict[str, str]:
        return {letter: plain(text).rstrip(".") for letter, text in self._texts.items()}

    @cached_property
    def _compact(self) -> dict[str, str]:
        return {letter: _compact(text) for letter, text in self._plain.items()}

    def named_by(self, words: str) -> Named | None:
        """What the start of `words` names. It may be several options, or a letter that has none."""
        rest = _LEAD_IN.sub("", words, count=1)
        letter, after = self._letter(rest)
        is_a_term = self._starts_a_term(rest)
        if letter in self and not rest[0].islower() and not is_a_term and _PHRASE_END.match(after):
            return Named(self._with_companion(letter, after))
        if by_text := self._by_text(words.lstrip(" :\n⟦")) or self._by_text(rest):
            return Named(frozenset(by_text), by_text=True)
        if not letter or is_a_term:
            return self._letter_last(rest)
        if letter == PLACEHOLDER or _REJECTED.match(after):
            return None
        return Named(self._with_companion(letter, after))

    def heading(self, line: str) -> str:
        """The letter that a line starts with, as in a list of the options."""
        found = _HEADING.match(line)
        letter = (found[1] or found[2]).upper() if found else ""
        return letter if letter in self else ""

    def quoted_by(self, line: str) -> str:
        """The letter that a line starts with, if only that option's text, or nothing, follows it."""
        letter, after = self._letter(line)
        if letter not in self:
            return ""
        text = _compact(re.sub(r"^[.:,]? ?(?:[-–—] )?", "", after)).casefold()
        return letter if not text or text == self._compact[letter].casefold() else ""

    def is_foreign(self, line: str) -> bool:
        """Whether a line is an option A that shares no word with ours."""
        ours, theirs = (set(re.findall(r"\w+", text.lower())) for text in (self._plain["A"], line[2:]))
        return self.heading(line) == "A" and not ours & theirs

    def _letter(self, words: str) -> tuple[str, str]:
        """The letter at the start, if it stands as one, and the words after it."""
        found = _BRACKETED.match(words) or _BARE.match(words)
        if not found:
            return "", words
        letter, after = found[found.lastindex or 0].upper(), words[found.end() :]
        is_bare = found[0].lstrip("([") == letter
        is_a_word = letter in "AI" and re.match(r" \w", after) and not _AFTER_A_LETTER.match(after)
        if (
            is_bare
            and (is_a_word or _REST_OF_A_NAME.match(after))
            and self._past_its_text(letter, after) == after
        ):
            return "", words
        return letter, after

    def _letter_last(self, words: str) -> Named | None:
        """As in "the city of Paris (B)"."""
        found = _LETTER_LAST.match(words)
        if (
            not found
            or found["letter"] not in self
            or NEGATION.search(found["words"])
            or ". " in found["words"]
        ):
            return None
        return Named(frozenset(found["letter"]))

    def _starts_a_term(self, words: str) -> bool:
        """Whether the capital belongs to a term that the options use, such as "B cells" or "E. coli"."""
        term = re.match(r"[A-Z]\.? [\w-]+", words)
        if (
            not term
            or _AFTER_A_LETTER.match(words, 1)
            or self._past_its_text(words[0], words[1:]) != words[1:]
        ):
            return False
        return any(f" {term[0]}" in f" {text}" for text in self._plain.values())

    def _past_its_text(self, letter: str, after: str) -> str:
        rest = after.lstrip(" .:-") if _REST_OF_A_NAME.match(after) else after.lstrip(" .:")
        text = self._plain.get(letter, "").lower() if rest else ""
        return rest[len(text) :] if text and rest.lower().startswith(text) else after

    def _with_companion(self, letter: str, after: str) -> frozenset[str]:
        """The letter, and a second one that is joined to it, as in "(A) or (B)"."""
        after = self._past_its_text(letter, after)
        if letter in self and (joiner := _JOINER.match(after)):
            rest = after[joiner.end() :]
            other, clause = self._letter(rest)
            starts_a_part = rest.startswith(("(a) ", "(i) "))
            if other in self and not starts_a_part and not _OWN_CLAUSE.match(clause):
                return frozenset((letter, other))
        return frozenset(letter)

    def _by_text(self, words: str) -> list[str]:
        """The options whose whole text is the phrase at the start of `words`. The longest phrase wins."""
        line = re.split("[\n⟧]", words, maxsplit=1)[0]
        ends = [end.start() for end in _PHRASE_END.finditer(line)][:_MOST_PHRASES]
        for end in sorted({*ends, len(line)}, reverse=True):
            if (phrase := _compact(line[:end])) and (letters := self._equal_to(phrase)):
                return letters
        return []

    def _equal_to(self, phrase: str) -> list[str]:
        options, folded = self._compact.items(), phrase.casefold()
        return (
            [letter for letter, text in options if text == phrase]
            or [letter for letter, text in options if text.casefold() in (folded, folded.removeprefix("the"))]
            or self._measuring(phrase)
        )

    def _measuring(self, number: str) -> list[str]:
        """The options that are this number, alone or in a unit that all the numbers among them share."""
        # "1.000" is a thousand in German.
        if not re.fullmatch(r"-?\d{1,9}(?:\.(?!000$)\d{1,6})?", number):
            return []
        matches = {letter: _QUANTITY.fullmatch(text) for letter, text in self._compact.items()}
        quantities = {letter: found for letter, found in matches.items() if found}
        if len(quantities) < 2 or len({found[2].removesuffix("s") for found in quantities.values()}) > 1:
            return []
        return [letter for letter, found in quantities.items() if float(found[1]) == float(number)]


def _compact(text: str) -> str:
    """What is left of a phrase without spaces, thousands separators, and quotes or brackets around it."""
    text = re.sub(r"\\times|\\cdot|[×·*]|(?<=\d) x (?=\d)", "×", text).replace(r"^\circ", "°")
    text = re.sub(r"(?<=\d)(?<!\b0),(?=\d{3}(?!\d))|\s", "", text).rstrip(".").strip('"„“”').rstrip(".")
    return text[1:-1] if re.fullmatch(r"\([^(),]*\)|'[^']*'", text) else text
