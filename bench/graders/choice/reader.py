"""Read which option a reply chooses, as a careful person would, and never guess."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from string import ascii_uppercase

from bench.graders.asides import guesses_again
from bench.graders.choice.cues import pattern
from bench.graders.choice.markup import Plain
from bench.graders.choice.options import Options
from bench.graders.choice.statements import Force, Statement, sentence_after, sentence_before, statements

# Most replies end as they were asked to, and need no closer reading.
_AS_ASKED = pattern(r"^\**(?:The answer is|Die Antwort ist) \**\(([A-Z])\)[*.]*\Z")
# Small models answer, and then go on as if another question had been asked.
_NEW_TURN = pattern(r"\n(?:[#* ]{0,8}<question>\**:|== \w+ ==$|(?<=is \(.\)\.\n)\nAnswer: The answer is)")
_WITHDRAWS = pattern(r"[^.!?\n]{0,200}[.!\n]{0,3} ?(?:but )?<wait|that is wrong>[,.!] <that is wrong>")
_OBJECTS = pattern(r"<but>[^.\n]{0,200}(?:<wrong|not>|n't)|<confirmed>")
_NAMES_ANOTHER = pattern(r"[\s.]*[^.\n]{0,60}\b[A-Z]\b\)?[.?]?\Z")
_GOES_ON = pattern(r"\n|[.?!] (?=\w+ \w+ )|, <but>")


@dataclass(frozen=True, slots=True)
class Choice:
    letter: str | None
    reason: str
    passage: str | None = None
    """The answer's own sentence that states the choice."""


def read_choice(answer: str, texts: Sequence[str], *, truncated: bool = False) -> Choice:
    """The choice among the options with these texts, which are lettered from A."""
    # The first of these may only restate the question.
    for turn in islice(_NEW_TURN.finditer(answer), 2):
        if (before_it := _read(answer[: turn.start()].rstrip(), texts, truncated=False)).letter:
            return before_it
    return _read(answer, texts, truncated)


def _read(answer: str, texts: Sequence[str], truncated: bool) -> Choice:
    last_line = _AS_ASKED.search(answer, max(0, len(answer) - 40))
    if last_line and last_line[1] in ascii_uppercase[: len(texts)]:
        return Choice(last_line[1], "the last stated choice", last_line[0])
    plain, options = Plain(answer), Options(texts)
    text = plain.text
    final = _final(text, statements(text, options), options)
    if not final or _breaks_off(text, final, truncated):
        return Choice(None, "no option is chosen")
    letter, *others = final.named.letters or [""]
    if others or (guesses_again(text, final.end) and _NAMES_ANOTHER.match(text, final.end)):
        return Choice(None, "several options are chosen")
    is_denied = pattern(rf"<answer> <is> <not> \({letter}\)").search(text, final.end)
    if not letter or is_denied or _WITHDRAWS.match(text, final.end):
        return Choice(None, "no option is chosen in the end")
    if letter not in options.letters:
        return Choice(None, f"there is no option {letter}")
    reason = "the option's text is stated" if final.named.by_text else "the last stated choice"
    before, after = sentence_before(text, final.start), sentence_after(text, final.end)
    return Choice(letter, reason, plain.source_of(final.start - len(before), final.end + len(after)))


def _final(text: str, found: list[Statement], options: Options) -> Statement | None:
    """The last of the most forceful statements. A later one replaces it if it is reconsidered or unusable."""
    if not found:
        return None
    final = _strongest(found)
    second_thought = pattern("<wait>").search(text, final.end)
    is_one_option = len(final.named.letters) == 1 and final.named.letters <= options.letters
    if second_thought or not is_one_option:
        since = second_thought.start() if second_thought else final.end
        later = [each for each in found if each.end > since and each.force > Force.SUPPOSED]
        if is_one_option:
            later = [each for each in later if not _OBJECTS.search(text, each.end, each.end + 400)]
        found = later or found
        final = _strongest(found)
    if final.force >= Force.SOFTLY_STATED or final.concludes:
        return final
    # Weaker statements count only if they agree.
    return final if len({each.named.letters for each in found if each.force == final.force}) == 1 else None


def _strongest(found: list[Statement]) -> Statement:
    return max(found, key=lambda statement: (statement.force, statement.end))


def _breaks_off(text: str, final: Statement, truncated: bool) -> bool:
    """Whether the reply was still weighing the options when it ended."""
    if final.force is Force.OWN_LINE:
        # A lone letter at the very end may be the start of a word or of a list.
        return truncated and 0 < final.start >= len(text) - 2
    seems_cut = text[-1].isalnum() and _GOES_ON.search(text, final.end)
    return final.force < Force.OWN_LINE and bool(truncated or seems_cut)
