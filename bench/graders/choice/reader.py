"""Read which option a reply chooses, as a careful person would: the last word counts, and nothing is guessed.

Every pattern looks at a bounded stretch of text, so the time is linear in the reply's length.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum

from bench.graders.choice.markup import BOX_START, plain
from bench.graders.choice.options import NEGATION, PLACEHOLDER, Named, Options

# Most replies end as they were asked to, and need no closer reading.
_AS_ASKED = re.compile(r"^\**(?:The answer is|Die Antwort ist) \**\(([A-Z])\)[*.]*\Z", re.MULTILINE)
_BEST = (
    r"(?:correct|right|best|final|closest|nearest|most \w{1,20}|richtige|korrekte|beste|passende|zutreffende)"
)
_IS = (
    r"(?:is|(?:would|should|must|will|(?:has|seems|appears) to) be|remains"
    r"|ist|lautet|wäre|muss|müsste|dürfte|sollte)\b"
)
_ANSWER = (
    r"(?:answer(?: choice| option| letter)?|(?:end)?antwort"
    rf"|{_BEST} (?:option|choice|letter|lösung|wahl|buchstabe))"
)
# What comes before a choice that is stated outright.
_STATES = re.compile(
    rf"\b{_ANSWER}(?: (?:to|for|here|that|from|among|based|auf)\b[^.:\n]{{0,100}}?)?,? {_IS}"
    rf"|\b{_ANSWER}[\"']? ?(?:[:=>→–—]|- )"
    r"|^[^\w\n]{0,8}(?:final |correct |richtige )?(?:answer|antwort)$|^(?:lösung|ergebnis|choice):"
    r"|^\| ?(?:final |correct |richtige )?(?:answer|antwort):? ?\|(?=[^|\n]{1,200}\|?$)"
    rf"|\b(?:ist|lautet)(?: \w{{1,12}})? die (?:{_BEST} )?antwort\b"
    rf"|(?<=\bdass )die (?:{_BEST} )?antwort(?= (?:option )?\(?[A-Z]\)? (?:ist|lautet)[.,])"
    r"|\b(?:richtig|korrekt) ist\b|\blösung (?:ist|lautet)\b"
    r"|\bI(?:'ll|'d| will| would)? (?:choose|select|pick|go with)\b|\bI(?:'m| am) going with\b"
    r"|\b(?:ich wähle|wähle ich|ich entscheide mich für)\b"
    r"|\b(?:wait|actually|no|sorry|correction|nein)[,:.!]"
    r"(?: (?:it's|it is|it should be|it must be|I meant?|make that|es ist))?(?= \(?(?-i:[A-Z])\)?\.?$)"
    rf"|答案[是为:]|{BOX_START}",
    re.IGNORECASE | re.MULTILINE,
)
# What comes before a letter that is pointed at in passing.
_POINTS = re.compile(
    r"\b(?:correspond(?:s|ing)? (?:to|with)|match(?:es|ing)?|aligns with|closest to|which is"
    r"|we (?:choose|select|pick)|I(?:'d| would) say|wir wählen|wählen wir"
    r"|entspricht(?: der)?)(?= (?:option|choice|answer|antwort)\b| \([A-Z]\))"
    rf"|\b(?:closest|best|correct)(?: \w{{1,12}}){{0,2}} {_IS}",
    re.IGNORECASE,
)
_PRAISED = re.compile(
    r"(?:\((?P<bracketed>[A-Z])\)|(?<![\w'-])(?P<bare>[A-Z])\)?)(?:,? \([^()\n]{1,80}\))? "
    r"(?P<verb>(?:is|ist) |as (?=the (?:correct|best|only) ))?(?:(?:therefore|thus|also|daher|somit) )?"
    rf"(?:(?P<outright>(?:the|die|my) (?:{_BEST} )?(?:answer|Antwort|choice|option|Option|Wahl|Lösung)\b)"
    # German may put the verb before the letter, or last.
    r"|(?(verb)(?:correct|richtig|korrekt|zutreffend)\b"
    r"|(?:(?:richtig|korrekt|zutreffend)(?: ist)?|trifft zu|zutrifft)(?=[.,!]|$)))",
    re.MULTILINE,
)
_DISOWNS = re.compile(
    r"\b(?:wrong|incorrect|tempting|naive|intuitive|previous|earlier|initial|falsche) $"
    r"|\b(?:each|every|jede|second|next|least|weniger)[ -](?:best |correct |likely )?$"
    r"|\b(?:e\.g\.|for example|such as|like|zum Beispiel)[,:]? [\"“„](?:the|die) $"
    r"|(?:\bnot|n't) (?:think|mean|say|believe|sure)(?: that)?(?: the)?(?: correct)? $"
    r"|\bnicht(?: sicher)?, dass (?:die )?(?:antwort |option )?$"
    r"|\b(?:neither|nor|not|weder|noch|nicht|through|bis) (?:option )?$",
    re.IGNORECASE,
)
_SUPPOSES = re.compile(
    r"\b(?:if(?! (?:i|we) (?:must|had to|have to|look)| forced)|whether|suppose|unless|otherwise"
    r"|(?:might|may|people) (?:think|say|argue)|wenn(?! man genauer)|falls|sonst|ob|angenommen)\b"
    r"|\b(?:maybe|perhaps|vielleicht),? (?:the )?(?:correct )?$"
    r"|\b(?:a|one|another|eine) (?:possible|mögliche|andere) $",
    re.IGNORECASE,
)
_CONDITION = re.compile(r"[^.\n]{0,12}?(?:\?|\b(?:only )?(?:if|wenn)\b)")
_FOR_ANOTHER_CASE = re.compile(r" (?:for|für) (?!this\b|the (?:given|following|question)|diese)")
_RECONSIDERS = re.compile(
    r"\b(?:Wait|Actually|Correction|On second thought|Moment(?=[,.!:]| mal)|Korrektur|Warte)\b|\bwait,"
)
_WITHDRAWS = re.compile(
    r"[^.!?\n]{0,200}[.!\n]{0,3} ?(?:but )?\b(?:wait|no|actually|hmm|moment|halt|warte|nein)[,.!] "
    r"(?:(?:no|nein)[,.:!]|that(?:'s| is) (?:wrong|incorrect|not right|not correct)"
    r"|das (?:ist falsch|stimmt nicht|ist nicht richtig))",
    re.IGNORECASE,
)
_DECLINES = re.compile(r"[\s:(⟦]{0,5}(?:none|neither|keine[rs]?) (?:of|der|davon)\b", re.IGNORECASE)
_CONCLUDES = re.compile(
    r"\b(?:therefore|thus|hence|so|conclusion|overall|most likely|daher|also|somit|deshalb|folglich|fazit)\b",
    re.IGNORECASE,
)
_SUMS_UP = re.compile(
    r"(?:^|, )(?:therefore|thus|hence|so|also|daher|somit|folglich)[,:]? (?:option |antwort )?", re.IGNORECASE
)
_GOES_ON = re.compile(r"\n|[.?!] (?=\w+ \w+ )|, (?:but|aber|doch) ")
_NEW_QUESTION = re.compile(
    r"\n[#* ]{0,8}(?:Question|Frage|Q) ?\d{0,3}[:*](?:.*+\n){1,6}?(\(?A[.)] .{1,600}+)\n\(?B[.)] "
)
_SENTENCE_END = re.compile(r"(?<!\b[A-Z])(?<!\be\.g)[.!?][\"”]? |\n")
_BEFORE, _AFTER = 160, 600
_MOST_STATEMENTS = 200
_SHORT_REPLY = 200


@dataclass(frozen=True, slots=True)
class Choice:
    letter: str | None
    reason: str


class _Force(IntEnum):
    IN_PASSING = 1
    BY_TEXT = 2
    OUTRIGHT = 3


@dataclass(frozen=True, slots=True)
class _Statement:
    position: int
    force: _Force
    named: Named


def read_choice(answer: str, texts: Sequence[str]) -> Choice:
    """The choice among the options with these texts, which are lettered from A."""
    options = Options(texts)
    # Small models go on to ask and answer questions of their own.
    if (question := _NEW_QUESTION.search(answer)) and options.is_foreign(plain(question[1])):
        before_it = _read(answer[: question.start()], options)
        if before_it.letter:
            return before_it
    return _read(answer, options)


def _read(answer: str, options: Options) -> Choice:
    if (last_line := _AS_ASKED.search(answer, max(0, len(answer) - 40))) and last_line[1] in options:
        return Choice(last_line[1], "the last stated choice")
    text = plain(answer)
    statements = [*_stated(text, options), *_pointed_at(text, options), *_praised(text)]
    if text:
        statements += [*_opening(text, options), *_closing(text, options), *_concluded(text, options)]
    if not statements:
        return Choice(None, "no option is chosen")
    final = _final(text, statements)
    if not final.named.letters or _WITHDRAWS.match(text, final.position):
        return Choice(None, "no option is chosen in the end")
    if len(final.named.letters) > 1:
        return Choice(None, "several options are chosen")
    (letter,) = final.named.letters
    if letter not in options:
        return Choice(None, f"there is no option {letter}")
    if re.search(rf"(?i:answer is not|antwort ist nicht) \(?{letter}\b(?! \w)", text[final.position :]):
        return Choice(None, "no option is chosen in the end")
    return Choice(letter, "the option's text is stated" if final.named.by_text else "the last stated choice")


def _final(text: str, statements: list[_Statement]) -> _Statement:
    """The last of the most forceful statements, or a later one once the model has thought again."""
    final = _strongest(statements)
    second_thought = _RECONSIDERS.search(text, final.position)
    if second_thought or len(final.named.letters) > 1:
        since = second_thought.start() if second_thought else final.position
        statements = [statement for statement in statements if statement.position > since] or statements
        final = _strongest(statements)
    if final.force is not _Force.IN_PASSING:
        return final
    breaks_off = text[-1].isalnum() and final.position > 0 and _GOES_ON.search(text, final.position)
    if breaks_off:
        return replace(final, named=Named(frozenset()))
    if _CONCLUDES.search(_sentence_before(text, final.position)):
        return final
    letters = frozenset(letter for statement in statements for letter in statement.named.letters)
    return replace(final, named=replace(final.named, letters=letters))


def _strongest(statements: list[_Statement]) -> _Statement:
    return max(statements, key=lambda statement: (statement.force, statement.position))


def _cues(pattern: re.Pattern[str], text: str) -> Iterator[tuple[re.Match[str], str, str]]:
    """The latest matches that the reply stands by, each with its sentence so far and the text after it."""
    for cue in list(pattern.finditer(text))[-_MOST_STATEMENTS:]:
        before = _sentence_before(text, cue.start())
        if not _DISOWNS.search(before):
            yield cue, before, text[cue.end() : cue.end() + _AFTER]


def _sentence_before(text: str, position: int) -> str:
    return _SENTENCE_END.split(text[max(0, position - _BEFORE) : position])[-1]


def _stated(text: str, options: Options) -> Iterator[_Statement]:
    """As in "The answer is (B)"."""
    for cue, before, after in _cues(_STATES, text):
        named = options.named_by(after)
        if named is None and _DECLINES.match(after):
            yield _Statement(cue.end(), _Force.BY_TEXT, Named(frozenset()))
        if named is None or _starts_a_list(after, options):
            continue
        is_tentative = _SUPPOSES.search(before) or _CONDITION.match(after) or _starts_a_review(after, options)
        if cue[0] != BOX_START and is_tentative:
            yield _Statement(cue.end(), _Force.IN_PASSING, named)
        elif cue[0] != BOX_START or named.by_text or all(letter in options for letter in named.letters):
            yield _Statement(cue.end(), _Force.BY_TEXT if named.by_text else _Force.OUTRIGHT, named)


def _starts_a_list(after: str, options: Options) -> bool:
    """Whether the options follow one below the other, as when a model goes through them."""
    rest_of_line, *lines = after.split("\n", 3)
    if [options.quoted_by(line) for line in (rest_of_line.lstrip(": "), *lines[:2])] == ["A", "B", "C"]:
        return True
    letters = [options.heading(line) for line in lines[:2]]
    if rest_of_line.strip(": ") or len(letters) < 2 or not all(letters):
        return False
    return letters[0] != letters[1] and not re.search(r"\b(?:wrong|incorrect|falsch)\b", lines[1])


def _starts_a_review(after: str, options: Options) -> bool:
    """Whether a remark on option A is followed by one on B, as under a heading "Answer"."""
    rest_of_line, *lines = after.split("\n")
    if rest_of_line.strip(": ") or not lines or options.quoted_by(lines[0]):
        return False
    letters = [letter for line in lines if (letter := options.heading(line))]
    return options.heading(lines[0]) == "A" and letters[:2] == ["A", "B"]


def _pointed_at(text: str, options: Options) -> Iterator[_Statement]:
    """As in "which matches option B"."""
    for cue, before, after in _cues(_POINTS, text):
        named = options.named_by(after)
        if named and not NEGATION.search(before[-16:]) and not _SUPPOSES.search(before):
            yield _Statement(cue.end(), _Force.IN_PASSING, named)


def _praised(text: str) -> Iterator[_Statement]:
    """As in "B is the correct answer"."""
    for cue, before, after in _cues(_PRAISED, text):
        letter = cue["bracketed"] or cue["bare"]
        if not cue["outright"] and _FOR_ANOTHER_CASE.match(after):
            continue
        if letter == PLACEHOLDER or _SUPPOSES.search(before) or _CONDITION.match(after):
            continue
        rival = re.search(r"\b([A-Z])\)? (?:or|and|oder|und) (?:[Oo]ption )?$", before)
        letters = frozenset(letter + (rival[1] if rival else ""))
        outright = cue["outright"] and not re.match(r" (?:that|which|with|for|most)\b", after)
        yield _Statement(cue.start(), _Force.OUTRIGHT if outright else _Force.IN_PASSING, Named(letters))


def _opening(text: str, options: Options) -> Iterator[_Statement]:
    """A reply that starts with an option, such as "(B) Paris", and does not go on to list the others."""
    first, *others = text.split("\n")
    sentence = _SENTENCE_END.split(first[:_AFTER])[0]
    is_short = not others and len(first) < _SHORT_REPLY
    if is_short and sentence == first and (named := options.named_by(first)) and named.by_text:
        yield _Statement(0, _Force.IN_PASSING, named)
        return
    letter = options.quoted_by(sentence.lstrip("# "))
    if not letter and is_short and re.match(r"\(?[A-Z][.):] ", first) and (named := options.named_by(first)):
        letter = "" if re.search(r" \(?[B-Z]\)|\. [B-Z]\. ", first) else "".join(named.letters)
    if letter and all(options.heading(line) in ("", letter) for line in others):
        yield _Statement(0, _Force.IN_PASSING, Named(frozenset(letter)))


def _closing(text: str, options: Options) -> Iterator[_Statement]:
    """A last line that holds just an option, and is not the end of a list of them."""
    *others, last = text.split("\n")
    letter = options.quoted_by(last[:_AFTER].lstrip("#> "))
    if not others or not letter or options.heading(others[-1]):
        return
    announced = others[-1].endswith(":") and _CONCLUDES.search(others[-1])
    only_one = all(options.heading(line) in ("", letter) for line in others)
    # A lone letter may be the start of a word that the token limit cut off.
    stands_alone = (
        others[-1].endswith(".") and last.isupper() if len(last) == 1 else only_one or len(last) <= 4
    )
    if announced or stands_alone:
        yield _Statement(len(text), _Force.BY_TEXT, Named(frozenset(letter)))


def _concluded(text: str, options: Options) -> Iterator[_Statement]:
    """A last sentence such as "So the capital is Paris.", "Hence (B)." or "The cause is (B) a leak."."""
    sentence = _SENTENCE_END.split(text[-_AFTER:])[-1]
    position = len(text)
    if _SUPPOSES.search(sentence):
        return
    for lead in _SUMS_UP.finditer(sentence):
        if sentence[lead.end() :].endswith((".", ")")) and (
            letter := options.quoted_by(sentence[lead.end() :])
        ):
            yield _Statement(position, _Force.IN_PASSING, Named(frozenset(letter)))
    concludes = sentence == text or _CONCLUDES.search(sentence)
    for verb in re.finditer(r"\b(?:is|are|ist|sind):? (?:option )?", sentence):
        subject, rest = sentence[: verb.start()], sentence[verb.end() :]
        if letter := options.quoted_by(rest):
            if rest[0] == "(" or len(rest) > 2 or (concludes and rest.isupper()):
                yield _Statement(position, _Force.IN_PASSING, Named(frozenset(letter)))
        elif concludes and not NEGATION.search(subject) and text.endswith("."):
            named = options.named_by(subject if rest.startswith("the most likely") else rest)
            if named and named.by_text:
                yield _Statement(position, _Force.IN_PASSING, named)
