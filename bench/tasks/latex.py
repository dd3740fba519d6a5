"""Find the box in a reply, and tidy the LaTeX inside it. Text only: nothing here evaluates anything."""

import re

_BOX = re.compile(r"\\(?:boxed|fbox)\s*\{")
_BRACE = re.compile(r"\\.|[{}]", re.DOTALL)


def last_box(text: str) -> str | None:
    """The content of the last box. None if there is none, or if it is never closed."""
    start = max((box.end() for box in _BOX.finditer(text)), default=None)
    if start is None:
        return None
    depth = 1
    for brace in _BRACE.finditer(text, start):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if not depth:
            return text[start : brace.start()]
    return None


def clean_gold(gold: str) -> str:
    """A data set's answer in the form that a model would box."""
    gold = gold.replace("\f", r"\f").strip()
    gold = (last_box(gold) or gold).strip().removesuffix(".")
    for opening, closing in (("$$", "$$"), ("$", "$"), (r"\(", r"\)"), (r"\[", r"\]")):
        inner = gold[len(opening) : -len(closing)]
        if gold.startswith(opening) and gold.endswith(closing) and opening not in inner:
            gold = inner
    braces = _BRACE.findall(gold)
    return tidy(gold + "}" * (braces.count("{") - braces.count("}")))


def tidy(latex: str) -> str:
    latex = latex.replace("°", r"^\circ").replace("{,}", ",").replace(r"\!", "")
    latex = re.sub(r"(\\left|\\right)\s+", r"\1", latex)
    return re.sub(r"^(?:\s|\\[,; ])+|(?:\s|\\[,; ]|\.){1,20}$", "", latex)


def bare(latex: str) -> str:
    latex = re.sub(r"\\left|\\right|\\[,;: ]|\\q?quad|\^\\circ|\^\{\\circ\}|\\?%|\\?\$|\s", "", latex)
    return re.sub(r"\\[dt]frac", r"\\frac", latex)
