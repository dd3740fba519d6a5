"""A value's unit or currency. A unit that one side leaves out is ignored; two units must agree."""

import re
from fractions import Fraction

from bench.graders.math.working import CHANGES_THE_VALUE, DOUBTS

_CURRENCIES = "$€£¥₹₩₽"
_SIZES = {
    "length": {
        "mm millimeter millimetre": "1/1000",
        "cm centimeter centimetre zentimeter": "1/100",
        "dm": "1/10",
        "m meter metre": "1",
        "km kilometer kilometre": "1000",
        "in inch": "0.0254",
        "ft foot feet": "0.3048",
        "yd yard": "0.9144",
        "mi mile meile": "1609.344",
    },
    "mass": {"mg": "1/1000", "g gram gramm": "1", "kg kilogram kilogramm": "1000"},
    "volume": {"ml milliliter": "1/1000", "l liter litre": "1"},
    "time": {
        "ms": "1/1000",
        "s sec second sekunde": "1",
        "min minute": "60",
        "h hr hour std stunde": "3600",
        "day tag": "86400",
        "week woche": "604800",
    },
    "calendar": {"month monat": "1", "year yr jahr": "12"},
    "power": {"w watt": "1", "kw kilowatt": "1000"},
    "energy": {"j joule": "1", "kj kilojoule": "1000", "wh": "3600", "kwh": "3600000", "kcal": "4184"},
    "force": {"n newton": "1", "kn": "1000"},
    "voltage": {"v volt": "1", "kv": "1000"},
    "frequency": {"hz hertz": "1", "khz": "1000", "mhz": "1000000", "ghz": "1000000000"},
    # The question fixes the currency, and models often write $ for any.
    "money": {f"{' '.join(_CURRENCIES)} usd eur gbp chf dollar euro": "1", "ct cent": "1/100"},
    "percent": {"% percent prozent": "1"},
    "angle": {"° deg degree grad": "1"},
    # These are not converted, so each differs from the others.
    **{name: {name: "1"} for name in ("kb", "mb", "gb", "tb", "rad", "lb", "oz", "mph")},
}
_UNITS = {
    name + plural: (kind, Fraction(size))
    for kind, sizes in _SIZES.items()
    for names, size in sizes.items()
    for name in names.split()
    for plural in (("", "s", "es", "e", "n", "en") if len(name) > 2 else ("",))
}
_SPACE = r"(?:\s|~|\\[,;: ])"
_SIGNS = (
    (r"\^\{\\circ\}|\^\\circ|\\degree\b", "°"),
    (r"\\(?:text)?euro\b|\\pounds\b|\\\$", "$"),
    (r"\\%", "%"),
)
_LEADING = re.compile(rf"(?:\\text\{{\s*)?([{_CURRENCIES}]|USD|EUR|CHF)(?:\s*\}})?{_SPACE}*(?=-?[\d.\\])")
_WORD = rf"(?:[^\W\d_]++\.?|[{_CURRENCIES}%°])"
_IN_TEXT = rf"(?:{_WORD}|{_SPACE}|[-/.()]|\\cdot|\^\d|\^\{{\d\}})++"
_PART = rf"(?:\\(?:text\w*|mathrm|mbox)\s*\{{{_IN_TEXT}\}}|(?<!\\){_WORD})(?:\^[23]|\^\{{[23]\}})?"
_TRAILING = re.compile(
    rf"(?:(?<=[\d}})])|(?<=\\pi))(?:(?:{_SPACE}|[-/])*+{_PART}(?:\s*\\cdot(?=\s*\\[tm]))?)++$"
)
_IN_A_UNIT = re.compile(rf"\\[a-z]+|\^\{{?(?P<power>\d)|(?P<per>/|\bper\b|\bpro\b)|(?P<word>{_WORD})")
_TEMPERATURE = re.compile(r"\b(?:[CFK]|(?i:celsius|fahrenheit|kelvin))\b")
_SHORT_WORDS = ("st", "nd", "rd", "th", "sq")
_SHORTEST_NOUN = 4


def split_unit(latex: str, *, letters_are_units: bool = True) -> tuple[str, str]:
    """The value and its unit, which may be empty. 5 m has a unit, and 5m only with `letters_are_units`."""
    for pattern, sign in _SIGNS:
        latex = re.sub(pattern, sign, latex)
    found = _TRAILING.search(latex)
    if found and _is_a_unit(latex[: found.start()], found[0], letters_are_units):
        # Each value of a list may have the unit.
        latex, unit = (
            re.sub(rf"(?<=[\d}}]){re.escape(found[0])}(?![a-zA-Z])", "", latex[: found.start()]),
            found[0],
        )
    else:
        unit = ""
    if currency := _LEADING.search(latex):
        latex, unit = _LEADING.sub("", latex), unit or currency[1]
    return latex.replace("°", r"^\circ").replace("%", r"\%"), unit


def factors(gold_unit: str, unit: str) -> list[Fraction]:
    """What an answer in `unit` may be multiplied by to compare it with a value in `gold_unit`."""
    scales = [_TEMPERATURE.search(each) for each in (gold_unit, unit)]
    if len({found[0][0].upper() for found in scales if found}) > 1:
        return []
    expected, given = _measure(gold_unit), _measure(unit)
    if expected and given:
        return [given[1] / expected[1]] if given[0] == expected[0] else []
    # 25% is 25 where the question asks for a percentage, and else 0.25.
    if "percent" in (kind_of(gold_unit), kind_of(unit)):
        return [Fraction(1), Fraction(100) if expected else Fraction(1, 100)]
    return [Fraction(1)]


def kind_of(unit: str) -> str | None:
    measure = _measure(unit)
    return next(iter(measure[0])) if measure else None


def _is_a_unit(value: str, unit: str, letters_are_units: bool) -> bool:
    words = [found["word"].rstrip(".") for found in _IN_A_UNIT.finditer(unit) if found["word"]]
    if not words or (DOUBTS | CHANGES_THE_VALUE | {"for"}) & {word.lower() for word in words}:
        return False
    first = words[0]
    if re.match(rf"{_SPACE}*(?:\\[tm]|[$€£¥₹₩₽%°])", unit):
        return True
    # Outside \text{}, letters are more likely variables.
    if re.search(r"(?<![\\a-zA-Z])[a-zA-Z]", value.rpartition("=")[2]):
        return False
    if len(first) == 1:
        return first in ("mglLshNJWVK" if re.match(_SPACE, unit) else "mglLsh" * letters_are_units)
    return (
        first.lower() in _UNITS
        or first in _SHORT_WORDS
        or (len(first) >= _SHORTEST_NOUN and unit[0] != first[0])
    )


def _measure(unit: str) -> tuple[dict[str, int], Fraction] | None:
    """The power of each kind, and the size. None unless every word is known."""
    parts: list[tuple[str, Fraction, int]] = []
    sign = 1
    for found in _IN_A_UNIT.finditer(unit):
        if found["per"]:
            sign = -1
        elif found["power"] and parts:
            parts[-1] = (*parts[-1][:2], sign * int(found["power"]))
        elif found["word"]:
            if not (known := _UNITS.get(found["word"].rstrip(".").lower())):
                return None
            parts.append((*known, sign))
    powers, size = dict[str, int](), Fraction(1)
    for kind, each, power in parts:
        # A litre is a cubic decimetre.
        kind, each, times = ("length", each / 1000, 3) if kind == "volume" else (kind, each, 1)
        powers[kind] = powers.get(kind, 0) + times * power
        size *= each**power
    return (powers, size) if parts else None
