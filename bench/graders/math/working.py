"""The result at the end of a box that holds sentences or steps. It is found without the right answer."""

import re
from collections.abc import Iterator
from dataclasses import dataclass


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


DOUBTS = _words(
    "not no never cannot can't isn't doesn't fails wrong if unless otherwise or either maybe perhaps "
    "possibly too nicht kein keine falsch falls wenn sonst oder entweder vielleicht"
)
CHANGES_THE_VALUE = _words("squared cubed factorial half hundred dozen")
_BOUNDS = _words("than least most over under above below als mindestens höchstens")
_STATES = _words("is are equals : ist sind beträgt")
_QUALIFIES = _words("for when where with since because which attained achieved für mit da")
_OFFERS = _words("or oder")
_JOINS = _OFFERS | _words(", and und")
_CONCLUDES = _words("so thus therefore hence then giving also daher somit")

# A word of prose is put between these two marks, so that it cannot be confused with variables.
_WORD = re.compile("\x01([^\x02]*)\x02")
_BREAK = "\x01.\x02"
_PROSE = r"-?[^\W\d_]++(?:['’-][^\W\d_]++)*+"
_IN_TEXT = re.compile(
    rf"\\\((?P<math>.*?)\\\)|\\[a-zA-Z]+|e\.g\.|i\.e\.|(?P<end>\.(?!\d)|[?;])"
    rf"|(?P<word>{_PROSE}|:|(?<!\d),|,(?!\d))|\*\*",
    re.DOTALL,
)
_IN_MATH = re.compile(
    r"\\begin\{(\w*matrix|cases)\}.*?\\end\{\1\}"
    r"|(?P<layout>\\(?:begin|end)\{\w+\*?\}(?:\{[lcr]+\})?|&|\\[,;: ()\[\]]|\\q?quad\b|~)"
    r"|(?P<end>\\\\(?![a-z]{2})|\\(?:Rightarrow|Longrightarrow|implies|iff|therefore|newline)\b"
    r"|\.(?=\s|\\[ \\t]|$)(?<!\.\.))"
    r"|(?P<text>\\(?:text\w*|mbox)\s*(?=\{))|(?P<forall>\\forall)|\\[a-zA-Z]+|\\."
    r"|(?P<word>(?<![\w}])(?:[^\W\d_]{4,}|is|so|or|and|if|no|not|for|all|the|are|ist|und)\b(?![(^_]))|.",
    re.DOTALL,
)
_ASIDE = re.compile(r"(?<![\w})])\(\s*+\d*+\s*+\x01(?!or\x02|oder\x02|if\x02)(?:[^()]|\([^()]*+\))*+\)")
_CONDITION = re.compile(r"(?:\s\(|\x01,\x02)\s*[a-z]\s*(?:[<>]|\\(?:[lgn]e|in)(?![a-z]))[^()\x01]*\)?\s*$")
_EQUALS = re.compile(r"=(?![^{}]*\})|\\approx")  # Not the one under a sum.
_NAMED = re.compile(r"\\?[a-zA-Z]+(?:_\S+)?\s*=")
_RELATION = re.compile(r"[<>]|\\(?:[lgn]e|in|mid)(?![a-z])")


@dataclass(slots=True)
class _Piece:
    """Some math, or several values that are listed together."""

    lead: list[str]
    """The words before it."""
    values: list[str]


def is_plain(box: str) -> bool:
    """Whether it is one formula or list, without sentences or steps."""
    return set(_WORD.findall(_marked(box))) <= _JOINS


def results(box: str, *, with_names: bool = False) -> list[str]:
    """The value that the last statement ends in, and its exact form if it is rounded. Empty if in doubt.

    `with_names` keeps the left side of an equation.
    """
    marked = _marked(box)
    statements = [part for part in _ASIDE.sub("", marked).split(_BREAK) if part.strip("\x01,\x02 \n")]
    # One "if" may state what is given. With two, the box offers a value for each case.
    has_cases = marked.count(_mark("if")) > 1 and _mark("if") in "".join(statements[-2:])
    if not statements or has_cases or _mark("either") in marked or r"\begin{cases}" in statements[-1]:
        return []
    statement = statements[-1]
    # A condition such as "n > 1" may follow a value. After an inequality it is part of the answer.
    if (condition := _CONDITION.search(statement)) and not _RELATION.search(statement[: condition.start()]):
        statement = statement[: condition.start()]
    piece = _stated(*_pieces(statement), is_working=not is_plain(box))
    if piece is None:
        return []
    listed = ", ".join(value if with_names else _EQUALS.split(value)[-1] for value in piece.values)
    exact = piece.values[0].partition(r"\approx")[0]
    is_rounded = piece.values != [exact] and len(piece.values) == 1
    return [listed.strip(" ="), *([_EQUALS.split(exact)[-1].strip()] if is_rounded else [])]


def _marked(box: str) -> str:
    return "".join(_marks(box))


def _marks(box: str) -> Iterator[str]:
    at = depth = 0
    while token := _IN_MATH.match(box, at):
        at = token.end()
        if token["text"] or token[0] == "{":
            start = at if token["text"] else at - 1
            at = _group_end(box, start)
            group = box[start:at]
            yield _IN_TEXT.sub(_mark_in_text, f" {group[1:-1]} ") if token["text"] else group
        elif token["end"]:
            depth = 0
            yield _BREAK
        elif token["word"] or token["forall"]:
            yield _mark(token["word"] or "for")
        elif token[0] == "," and not depth and not re.fullmatch(r"\d,\d", box[at - 2 : at + 1]):
            yield _mark(",")
        else:
            depth = max(depth + (token[0] in ("(", "[", r"\{")) - (token[0] in (")", "]", r"\}")), 0)
            yield " " if token["layout"] else token[0]


def _group_end(box: str, start: int) -> int:
    depth = 0
    for brace in re.compile(r"\\.|[{}]").finditer(box, start):
        depth += (brace[0] == "{") - (brace[0] == "}")
        if not depth:
            return brace.end()
    return len(box)


def _mark_in_text(token: re.Match[str]) -> str:
    if token["math"]:
        return _marked(token["math"])
    if token["end"]:
        return _BREAK
    if token["word"]:
        is_variable = len(token[0]) == 1 and token[0] not in ",:aAI"
        return token[0] if is_variable else _mark(token[0])
    return token[0] if token[0].startswith("\\") else " "


def _mark(word: str) -> str:
    word = word.lower().replace("’", "'")
    return _BREAK if word in _CONCLUDES else f"\x01{word}\x02"


def _pieces(statement: str) -> tuple[list[_Piece], list[str]]:
    """The statement's math, and the words after the last of it."""
    pieces: list[_Piece] = []
    words: list[str] = []
    for at, part in enumerate(_WORD.split(statement)):
        if at % 2:
            words.append(part)
        elif math := part.strip():
            if pieces and words and set(words) <= _JOINS and _continues(pieces[-1].values[0], words, math):
                pieces[-1].values.append(math)
            else:
                pieces.append(_Piece(words, [math]))
            words = []
    return pieces, words


def _continues(first: str, words: list[str], math: str) -> bool:
    """Whether `math` is one more value, as in "x = 1, x = 2" but not in "x = 1, y = 2"."""
    if _OFFERS & set(words) or not ("=" in math or _RELATION.search(math)):
        return True
    names = [re.split(r"[=_]", each)[0].strip() for each in (first, math)]
    return names[0] == names[1]


def _stated(pieces: list[_Piece], last_words: list[str], *, is_working: bool) -> _Piece | None:
    """The last equation, or value after "is", that comes before any reason. Else the only number."""
    words = [word for piece in pieces for word in piece.lead] + last_words
    is_one_case = "for" in words and "all" not in words and {"odd", "even"} & set(words)
    if is_one_case or words.count("for") > 1 or {"if", "otherwise"} & set(words):
        return None
    stated = None
    for at, piece in enumerate(pieces):
        if at and _QUALIFIES & set(piece.lead) and (stated is not None or not pieces[0].lead):
            pieces, last_words = pieces[:at], piece.lead
            break
        if _EQUALS.search(piece.values[0]) or _STATES & set(piece.lead[-1:]):
            stated = at
    numbers = [at for at, piece in enumerate(pieces) if len(pieces) == 1 or re.search(r"\d", piece.values[0])]
    if stated is None and len(numbers) == 1:
        stated = numbers[0]
    if stated is None or _is_in_doubt(pieces, stated, last_words):
        return None
    # With no working before it, "x = 3, y = 4" is a pair of values.
    is_part_of_a_pair = stated and not is_working and _NAMED.match(pieces[stated].values[0])
    return None if is_part_of_a_pair else pieces[stated]


def _is_in_doubt(pieces: list[_Piece], at: int, last_words: list[str]) -> bool:
    piece, later = pieces[at], pieces[at + 1 :]
    # In "those that are not red = 7", the words before the sign are only a name.
    counted = later if piece.values[0].lstrip(")] ").startswith("=") else pieces
    words = {*last_words, *(word for each in counted for word in each.lead)}
    # In "2 hours 30" and "3 to 4", the value goes on.
    goes_on = any(len(each.lead) == 1 and each.values[0][0].isdigit() for each in later[:1])
    is_changed = CHANGES_THE_VALUE & set(last_words[:3]) or _BOUNDS & set(piece.lead[-1:])
    return bool(DOUBTS & words or goes_on or is_changed)
