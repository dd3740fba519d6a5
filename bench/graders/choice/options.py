"""Which option a few words name, by letter or by text. The words are `Plain` text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from string import ascii_uppercase

from bench.graders.choice.cues import pattern
from bench.graders.choice.markup import Plain

NEGATION = pattern(r"<not>|n't")

_PLACEHOLDER = "X"
"""The prompt's stand-in for a letter, which small models repeat."""
_LEAD_IN = pattern(
    r"(?:[\s:\"'„“”«»⟦,—–→✅👉]|(?:\n|[=-]+)>|- (?!\d)|\(X\)(?:,? \w+ X)?(?: =| <is>)?(?= )"
    r"|\(?<option|filler|so>|<not> \(?[A-Z]\)?,? (?:but|sondern)){0,12}"
)
_LETTER = re.compile(
    r"[(\[<]{1,2} ?([A-Za-z]) ?[)\]>]{1,2}|([a-z])(?:\)|(?=\.?(?:\n|⟧|$)))"
    # A bare capital must not start a word or a formula.
    r"|[(\[]?([A-Z])(?![A-Za-zÀ-ž0-9^(#+]|'[a-z]|\.[A-Za-z]\.| ?[=+<>≈×] ?[\w(-]| ?\\[a-z])\)?"
)
# As in "D-Mark", "D. H. Lawrence" and "I and III".
_REST_OF_A_NAME = pattern(r"-\w\w|\. [A-Z]\. |(?:,| <or>) I[IV]")
_NEXT_WORD = pattern(r" (?!<because|but|or|is>|not |with )\w+")
_JOINER = pattern(r"⟧?(?:,? <or>| ?[/&,+]|-| ?(?=[(⟦]))(?: <filler|option>)* ?⟦?")
_OWN_CLAUSE = pattern(r" (?:<is|would be>|was|does|has|can)(?! (?:<the> )?<best|answer>| also| auch)")
_LETTER_ALONE = pattern(r"\(?([A-Z])\)?(?:⟧|\.?$|\. [A-Z][a-z ])")
_LETTER_LAST = pattern(r"[^\n().]{1,100}?(?: \((?:<option> )?|, <option> \(?)([A-Z])\)?(?=\.?$|\. )")
_PHRASE_END = pattern(r"⟧|</|\n|(?:\.|(?<!\d)!)(?= |$)|,? <because>|$")
_NUMBER = re.compile(r"-?\d+(?:\.(?!000$)\d+)?")  # "1.000" is a thousand in German.
_QUANTITY = re.compile(r"(-?\d+(?:\.\d+)?)(\D*)")
_MOST_PHRASES = 6


@dataclass(frozen=True, slots=True)
class Named:
    letters: frozenset[str]
    """Several where the words hedge, and none where they reject all options. A letter may have no option."""
    length: int
    """Of the words that name them."""
    by_text: bool = False


class Options:
    def __init__(self, texts: Sequence[str]) -> None:
        self._texts = dict(
            zip(ascii_uppercase, (Plain(text).text.rstrip(".") for text in texts), strict=False)
        )
        # Options with the very same text are one choice, under the first of their letters.
        self._by_spelling = {_compact(text): letter for letter, text in reversed(self._texts.items())}
        self.letters = frozenset(self._texts)

    def named_by(self, words: str) -> Named | None:
        """What the start of `words` names, after any filler."""
        rest = _LEAD_IN.sub("", words, count=1)
        # A letter that stands alone is that option, even if another option's text is the letter.
        alone = _LETTER_ALONE.match(rest)
        for phrase in () if alone and alone[1] in self.letters else (words.lstrip(" :\n⟦"), rest):
            if named := self._by_text(phrase):
                return replace(named, length=len(words) - len(phrase) + named.length)
        named = self.lettered(rest) or self._in_other_words(rest)
        return named and replace(named, length=len(words) - len(rest) + named.length)

    def lettered(self, words: str) -> Named | None:
        """The letter at the start with its option's text, and any letter joined to it: "(A) Rome or (B)"."""
        letter, end = self._letter(words)
        if letter and (joiner := _JOINER.match(words, end)):
            other, length = self._letter(words[joiner.end() :])
            if other in self.letters - {letter} and not _OWN_CLAUSE.match(words, joiner.end() + length):
                return Named(frozenset((letter, other)), joiner.end() + length)
        return Named(frozenset(letter), end) if letter else None

    def _letter(self, words: str) -> tuple[str, int]:
        """The letter at the start, if it stands as one, and where it ends, or its option's text after it."""
        found = _LETTER.match(words)
        if not found or (letter := found[found.lastindex or 0].upper()) == _PLACEHOLDER:
            return "", 0
        after, text = words[found.end() :], self._texts.get(letter, "").replace(" ", "")
        for rest in (after.lstrip(" .:"), after.lstrip(' .:,-–—"„“(')):
            # The spacing may differ, as in "70%" for "70 %".
            quote = re.match(f"(?: ?[^ ]){{{len(text)}}}", rest) if text and rest != after else None
            if quote and quote[0].replace(" ", "").lower() == text.lower():
                return letter, len(words) - len(rest) + quote.end()
        # "A" and "I" are words, and the options may use a term such as "B cells".
        word = _NEXT_WORD.match(after)
        is_a_word = word and (
            letter in "AI" or any(letter + word[0] in each for each in self._texts.values())
        )
        is_bare = found[0].islower() or not found[0].endswith((")", "]", ">"))
        return ("", 0) if is_bare and (is_a_word or _REST_OF_A_NAME.match(after)) else (letter, found.end())

    def _in_other_words(self, words: str) -> Named | None:
        """As in "none of these" and "the city of Paris (B)"."""
        if found := pattern(r"\(?<none>").match(words):
            return Named(frozenset(), found.end())
        found = _LETTER_LAST.match(words)
        if found and found[1] in self.letters and not pattern("<not|wrong|or>|n't").search(found[0]):
            return Named(frozenset(found[1]), found.end())
        return None

    def _by_text(self, words: str) -> Named | None:
        """The options whose whole text is the phrase at the start of `words`. The longest phrase wins."""
        line = re.split("[\n⟧]", words, maxsplit=1)[0]
        ends = [end.start() for end in _PHRASE_END.finditer(line)][:_MOST_PHRASES]
        for end in sorted({*ends, len(line)}, reverse=True):
            if (phrase := _compact(line[:end])) and (letters := self._equal_to(phrase)):
                return Named(frozenset(letters), end, by_text=True)
        return None

    def _equal_to(self, phrase: str) -> list[str]:
        options, folded = self._by_spelling.items(), phrase.casefold()
        # A number may leave out its unit if all the numbers among the options share that.
        quantities = {letter: found for text, letter in options if (found := _QUANTITY.fullmatch(text))}
        has_one_unit = len(quantities) > 1 and len({q[2].removesuffix("s") for q in quantities.values()}) == 1
        number = float(phrase) if has_one_unit and _NUMBER.fullmatch(phrase) else None
        return (
            [letter for text, letter in options if text == phrase]
            or [letter for text, letter in options if text.casefold() in (folded, folded.removeprefix("the"))]
            or [letter for letter, found in quantities.items() if float(found[1]) == number]
        )


def _compact(text: str) -> str:
    """What is left of a phrase without spaces, thousands separators, and quotes or brackets around it."""
    text = re.sub(r"(?<=\d)(?<!\b0),(?=\d{3}(?!\d))|\s", "", text).rstrip(".").strip('"„“”').rstrip(".")
    return text[1:-1] if re.fullmatch(r"\([^(),]*\)|'[^']*'", text) else text
