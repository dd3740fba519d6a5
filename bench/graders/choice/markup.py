"""A reply as a reader sees it once Markdown and LaTeX are rendered."""

import re
import unicodedata

BOX_START, BOX_END = "⟦", "⟧"

_GROUP = r"[^{}]"
for _ in range(3):
    _GROUP = rf"(?:[^{{}}]|\{{{_GROUP}*+\}})"
_BOX = re.compile(rf"\\(?:boxed|fbox) ?\{{({_GROUP}*+)\}}")
_FRACTION = re.compile(r"\\[dt]?frac\{([^{}]*+)\}\{([^{}]*+)\}")
_SPACING = re.compile(r"\\[,;: ]|\\q?quad|&nbsp;|~")
_MARKUP = re.compile(
    r"\\(?:text(?:bf|it|rm|tt|sf)?|math(?:bf|rm|it|sf|tt)|boldsymbol|bf|mbox|underline|displaystyle|left|right)\b"
    r"|\\[()\[\]!]|\\(?=[%&#])|\\?\$|[`{}\u200b\ufeff\ufe0f]|\*\*++|(?<!\d)\*|\*(?!\d)"
    r"|(?<![^\W_])_++|_++(?![^\W_])|</?(?:b|i|u|em|strong|code|p)>"
)
_JOINED_BOXES = re.compile(rf"{BOX_END}(, ?|,? (?:and|or|und|oder) ){BOX_START}")
_SPACES = re.compile(r"[^\S\n]+")


def plain(text: str) -> str:
    """Without markup or blank lines, with single spaces, and with each box between two marks."""
    text = text.replace("<|begin_of_box|>", BOX_START).replace("<|end_of_box|>", BOX_END)
    text = _BOX.sub(lambda box: BOX_START + box[1].replace("\n", " ") + BOX_END, text)
    text = _MARKUP.sub("", _SPACING.sub(" ", _FRACTION.sub(_slashed, text)))
    # One character at a time, because normalising a long run of accents takes quadratic time.
    folded = {ord(sign): unicodedata.normalize("NFKC", sign) for sign in set(text) if sign > "\xff"}
    text = _SPACES.sub(" ", text.translate(folded | {ord("−"): "-", ord("’"): "'"}))
    text = _JOINED_BOXES.sub(r"\1", text)
    return "\n".join(filter(None, map(str.strip, text.split("\n"))))


def _slashed(fraction: re.Match[str]) -> str:
    return "/".join(part if re.fullmatch(r"-?[\d.]+|\w", part) else f"({part})" for part in fraction.groups())
