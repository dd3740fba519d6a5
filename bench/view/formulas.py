"""LaTeX as MathML, which browsers draw themselves.

The converter copies text and links from a formula into its output, so that is written out afresh here,
with only the elements and attributes that are known to be harmless.
"""

import re
from functools import lru_cache
from html import escape
from xml.etree.ElementTree import Element

from latex2mathml.converter import convert_to_element

LONGEST = 3000
"""Characters. A longer formula is shown as it was written."""

_ELEMENTS = """
    math menclose mfrac mi mmultiscripts mn mo mover mpadded mphantom mprescripts mroot mrow mspace msqrt
    mstyle msub msubsup msup mtable mtd mtext mtr munder munderover
""".split()  # noqa: SIM905
_ATTRIBUTES = """
    accent accentunder columnalign display displaystyle fence form largeop linethickness mathvariant maxsize
    minsize movablelimits notation scriptlevel stretchy width
""".split()  # noqa: SIM905
_MODEST_VALUE = re.compile(r"[a-z -]{1,30}|[0-3](\.\d{1,4})?(em)?")
_MACRO = re.compile(r"\\(?:(?:re)?new(?:command|environment)|[egx]?def|let|DeclareMathOperator)(?![a-zA-Z])")
"""A few of them, each using the one before twice, would take hours."""
_ALIGNED = re.compile(r"(\\(?:begin|end))\{(?:aligned|align|eqnarray\*?|gathered|gather\*?)\}")
_REFERENCE = re.compile(r"&#x([0-9A-Fa-f]{4,5});")


@lru_cache(maxsize=2000)
def mathml(latex: str, *, display: bool) -> str | None:
    """None if the formula cannot be converted."""
    if len(latex) > LONGEST or _MACRO.search(latex):
        return None
    latex = _ALIGNED.sub(r"\1{align*}", latex)
    try:
        return _written(convert_to_element(latex, display="block" if display else "inline"))
    except Exception:  # Faulty LaTeX raises errors of a dozen unrelated classes.
        return None


def _written(element: Element) -> str:
    tag = element.tag if element.tag in _ELEMENTS else "mrow"
    kept = {
        name: value
        for name, value in element.attrib.items()
        if name in _ATTRIBUTES and _MODEST_VALUE.fullmatch(value)
    }
    text = _REFERENCE.sub(_character, element.text or "")
    # TeX stretches a bracket only after \left or \right, but MathML does unless it is told not to.
    if tag == "mo" and text in "()[]{}|" and "form" not in kept and "minsize" not in kept:
        kept.setdefault("stretchy", "false")
    attributes = "".join(f' {name}="{value}"' for name, value in kept.items())
    return f"<{tag}{attributes}>{escape(text)}{''.join(map(_written, element))}</{tag}>"


def _character(reference: re.Match[str]) -> str:
    character = chr(int(reference[1], 16))
    is_visible = character.isprintable() or character.isspace()
    return character if is_visible else ""
