"""Whether two formulas have the same value. math-verify decides, with its known misreadings mended.

Its time limits are wall-clock alarms, under which a verdict would depend on the machine's load. They are
off, because the worker that grades limits processor time.
"""

import logging
import re
from dataclasses import replace
from itertools import permutations
from typing import Any

_LARGEST_EXPONENT = 10**6
_LARGEST_FACTORIAL = 10**5
_COUNTING_LETTERS = {"k", "m", "n"}
_COUNTS = (*range(2, 14), 37, 100)
# The parser builds these at once, whatever their size.
_BUILDS_A_MATRIX = re.compile(r"\\operatorname\W*(?:eye|ones|zeros)")


def same_value(gold: str, answer: str) -> bool | None:
    """None if the gold can be read as math and the answer cannot."""
    if _BUILDS_A_MATRIX.search(answer):
        return None
    try:
        return _same_when_parsed(gold, answer)
    except (ImportError, MemoryError):
        raise
    except Exception:  # SymPy meets nonsense with errors of every kind.
        return False


def _same_when_parsed(gold: str, answer: str) -> bool | None:
    from math_verify import verify

    expected, given = _parsed(gold), _parsed(answer)
    if expected is None:
        return False
    if given is None:
        return None
    given = given if _is_equation(expected) else _result(given)
    if not (is_inert(expected) and is_inert(given)):
        return False
    if _is_immense(expected) or _is_immense(given):
        return bool(expected == given)
    if verify(expected, given, timeout_seconds=None):
        return not _differ(_result(expected), _result(given))
    return _agree_on_whole_numbers(expected, given)


def _parsed(latex: str) -> Any:
    from math_verify import LatexExtractionConfig, parse

    logging.getLogger("math_verify").setLevel(logging.ERROR)
    if latex.count(r"\pm") == 1 and "," not in latex:
        value = latex.rpartition("=")[2]
        latex = ", ".join(value.replace(r"\pm", sign) for sign in "+-")
    config = LatexExtractionConfig(boxed_match_priority=0)
    # Its way with units drops the m of 2m, and all that follows the first words, even "or more".
    config = replace(config, normalization_config=replace(config.normalization_config, units=False))
    found = parse(rf"\boxed{{{latex}}}", [config], "no_fallback", "first_match", parsing_timeout=None)
    return found[0] if found else None


def _agree_on_whole_numbers(expected: Any, given: Any) -> bool:
    """Formulas in k, m and n are about whole numbers, for which SymPy cannot match floors or powers of -1."""
    from sympy import Expr

    if not (isinstance(expected, Expr) and isinstance(given, Expr)):
        return False
    letters = sorted({symbol.name for symbol in expected.free_symbols})
    if not letters or not set(letters) <= _COUNTING_LETTERS:
        return False
    for count in _COUNTS:
        # With a fixed ratio such as n = 2k + 1, different binomials would agree.
        spread = (count, 2 * count + count % 5 + 1, 3 * count + count % 7 + 6)
        for values in permutations(spread[: len(letters)]):
            at = dict(zip(letters, values, strict=True))
            one, other = (
                each.subs({symbol: at.get(symbol.name, symbol) for symbol in each.free_symbols}).doit()
                for each in (expected, given)
            )
            if not (one.is_Rational and one == other):
                return False
    return True


def _is_equation(value: Any) -> bool:
    from math_verify.grader import is_equation

    return bool(is_equation(value))


def _result(value: Any) -> Any:
    """The right-hand end of a chain of equations."""
    from math_verify.grader import take_last_relation

    return take_last_relation(value).rhs if _is_equation(value) else value


def is_inert(value: Any) -> bool:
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
