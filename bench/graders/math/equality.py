"""Whether two pieces of LaTeX mean the same. math-verify decides, with its known misreadings mended.

Its time limits are wall-clock alarms, under which a verdict would depend on the machine's load. They are
off: the worker that calls `same_math` limits processor time.
"""

import logging
import re
import unicodedata
from dataclasses import replace
from itertools import accumulate
from typing import Any

from bench.graders.math.latex import bare

MAX_PARSED_CHARACTERS = 5000
MAX_NESTING = 20

_LARGEST_EXPONENT = 10**6
_LARGEST_FACTORIAL = 10**5
_POWERS_OF_TEN = {"million": 6, "billion": 9, "Million": 6, "Milliarde": 9}
_RAISED = str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "-0123456789")
_GROUP = r"\{(?:[^{}]|\{[^{}]*+\})*+\}"
_THOUSANDS = r"(?<![\d.])[1-9]\d{0,2}(?:%s\d{3})+(?!\d)"
# What the parser misreads or rejects, and a spelling that it reads right.
_RESPELLINGS: tuple[tuple[str, Any], ...] = (
    (r"\\[bB]igg?[lr]?(?![a-z])|^\\approx|^≈|^=", ""),
    (r"√(\d+|\w)", r"\\sqrt{\1}"),
    (r"±", r"\\pm "),
    (r"^\*\*(.+)\*\*$", r"\1"),
    # Not in a unit such as cm², which the parser drops as it stands.
    (r"(?<![a-z ]m)⁻?[⁰¹²³⁴-⁹]+", lambda power: f"^{{{power[0].translate(_RAISED)}}}"),
    (r"[¼-¾⅐-⅞]", lambda sign: r"\frac{" + unicodedata.normalize("NFKC", sign[0]).replace("⁄", "}{") + "}"),
    (r"_\{\\(max|min)\}|_\\(max|min)\b", r"_{\1\2}"),
    (r"(\d+!)\^", r"(\1)^"),
    (rf"(\\[dt]?frac) ?({_GROUP}|\w) (\w)\b", r"\1{\2}{\3}"),
    (
        rf"(?<=\d)\s*(?:\\text\{{\s*)?({'|'.join(_POWERS_OF_TEN)})(?:e?n)?\b(?:\s*\}})?",
        lambda word: rf"\cdot 10^{{{_POWERS_OF_TEN[word[1]]}}}",
    ),
    (_THOUSANDS % r"(?:\\,| )", lambda number: re.sub(r"\D", "", number[0])),
    (rf"(?<==)\s*{_THOUSANDS % ','}$", lambda number: number[0].replace(",", "")),
    # Else numbers side by side are added up.
    (r"^\d+(?:(?:\s|\\[,; ]|\\q?quad)++\d+)++$", lambda numbers: ", ".join(re.findall(r"\d+", numbers[0]))),
    # Else 2(3) is taken for a mixed number, and so for 5.
    (r"(?<![_^\d])(?<!frac)(\d+)(?:\s|\\,)*(?=\\[dt]?binom|(?:\\left)?\()", r"\1\\cdot "),
)


# A box that holds a whole working does not parse. math-verify then reads any simple fraction or formula
# in it; here that must be the result at its end.
_RESULT_AT_END = re.compile(
    r"(?:=\s*(\\[dt]?frac(?:\{[^{}]*\}){2})|\\\(((?:(?!\\\().)+)\\\))(?:[\s.}]|\\end\{\w+\})*$"
)
# The parser builds these at once, whatever their size.
_BUILDS_A_MATRIX = re.compile(r"\\operatorname\W*(?:eye|ones|zeros)")
_QUALIFIED = re.compile(r"\\text\{[^{}]*\b(?:if|not|or|otherwise|falls|wenn|nicht|oder|sonst)\b")


def same_math(gold: str, answer: str) -> bool | None:
    """None if the gold can be read as math and the answer cannot."""
    if bare(gold) == bare(answer):
        return True
    if re.fullmatch(r"-?[1-9][0-9]*", gold) and re.fullmatch(r"-?[1-9][0-9]*", answer):
        return False
    if _is_too_much_to_parse(answer):
        return None
    try:
        return _same_when_parsed(gold, answer)
    except (ImportError, MemoryError):
        raise
    except Exception:  # SymPy meets nonsense with errors of every kind.
        return False


def _is_too_much_to_parse(latex: str) -> bool:
    if len(latex) > MAX_PARSED_CHARACTERS or _BUILDS_A_MATRIX.search(latex):
        return True
    depths = accumulate((sign in "([{") - (sign in ")]}") for sign in latex)
    return max(depths, default=0) > MAX_NESTING


def _same_when_parsed(gold: str, answer: str) -> bool | None:
    from math_verify import verify

    # The parser drops a last "m" or "t" as a unit. In the gold 2m it is a variable.
    units = not re.search(r"(?<![a-zA-Z\\])(?<!\d )[a-z]$", gold)
    expected = _parsed(gold, units=units)
    # It also drops all that follows the first words, even "or more".
    given = _parsed(answer, units=units and not _QUALIFIED.search(answer))
    if given is None and (result := _RESULT_AT_END.search(answer)):
        given = _parsed(result[1] or result[2], units=units)
    if expected is None:
        return False
    if given is None:
        return None
    given = given if _is_equation(expected) else _result(given)
    if not (_is_inert(expected) and _is_inert(given)):
        return False
    if _is_immense(expected) or _is_immense(given):
        return bool(expected == given)
    return verify(expected, given, timeout_seconds=None) and not _differ(_result(expected), _result(given))


def _parsed(latex: str, *, units: bool) -> Any:
    from math_verify import LatexExtractionConfig, parse

    logging.getLogger("math_verify").setLevel(logging.ERROR)
    for pattern, spelling in _RESPELLINGS:
        latex = re.sub(pattern, spelling, latex)
    if latex.count(r"\pm") == 1 and "," not in latex:
        value = latex.rpartition("=")[2]
        latex = ", ".join(value.replace(r"\pm", sign) for sign in "+-")
    config = LatexExtractionConfig(boxed_match_priority=0)
    config = replace(config, normalization_config=replace(config.normalization_config, units=units))
    found = parse(rf"\boxed{{{latex}}}", [config], "no_fallback", "first_match", parsing_timeout=None)
    return found[0] if found else None


def _is_equation(value: Any) -> bool:
    from math_verify.grader import is_equation

    return bool(is_equation(value))


def _result(value: Any) -> Any:
    """The right-hand end of a chain of equations."""
    from math_verify.grader import take_last_relation

    return take_last_relation(value).rhs if _is_equation(value) else value


def _is_inert(value: Any) -> bool:
    """Whether no name in it could become code.

    To add up a series, SymPy writes its term as Python, with the names as they stand, and runs that.
    """
    from sympy import Product, Sum, Symbol
    from sympy.core.function import AppliedUndef

    if any(re.search(r"""[()\[\].'"\n]""", named.name) for named in value.atoms(Symbol, AppliedUndef)):
        return False
    return all(
        isinstance(named, Symbol) and re.fullmatch(r"[a-z](?:_[0-9])?", named.name)
        for series in value.atoms(Sum, Product)
        for named in series.atoms(Symbol, AppliedUndef)
    )


def _is_immense(value: Any) -> bool:
    """Whether working it out would take hours, as for a tower of powers. Inner parts are looked at first."""
    from sympy import Pow, factorial, postorder_traversal

    for part in postorder_traversal(value):
        if isinstance(part, Pow) and part.base.is_number and _exceeds(part.exp, _LARGEST_EXPONENT):
            if part.base not in (-1, 0, 1):
                return True
        elif isinstance(part, factorial) and _exceeds(part.args[0], _LARGEST_FACTORIAL):
            return True
    return False


def _exceeds(value: Any, limit: int) -> bool:
    size = abs(value.evalf(3)) if value.is_number else None
    return size is not None and bool(size.is_Float and size > limit)


def _differ(expected: Any, given: Any) -> bool:
    """Whether two numbers differ after all.

    math-verify rounds to a fixed number of places, so it finds any two tiny numbers equal, and two huge ones
    that are close.
    """
    from sympy import Expr, Float, Integral, Sum, UnevaluatedExpr
    from sympy.core.evalf import PrecisionExhausted

    for value in (expected, given):
        # An unevaluated part is a percentage, which may stand for 25 or for 0.25. Sums may take long.
        if not (isinstance(value, Expr) and value.is_number) or value.has(UnevaluatedExpr, Sum, Integral):
            return False
    difference = expected.doit() - given.doit()
    if expected.has(Float) or given.has(Float):
        return _exceeds(1000 * difference / expected, 1) if expected != 0 else _exceeds(difference, 0)
    try:
        return _exceeds(difference.evalf(3, maxn=2000, strict=True), 0)
    except PrecisionExhausted:
        return False
