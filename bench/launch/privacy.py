"""A command as it may be published: without folders, keys or hosts."""

import re
from collections.abc import Iterable
from itertools import pairwise

_SECRET = re.compile(r"(?i)(key|token|secret|password)$")
_URL = re.compile(r"\b[a-z]+://\S+")
_FOLDERS = re.compile(r"(?<![^=\s@])(?:~|\.{0,2})/(?:.*/)?")
NOT_RECORDED = "(not recorded)"


def public_value(name: str, value: str) -> str:
    """`name` is that of the flag or variable which has this value."""
    return NOT_RECORDED if _SECRET.search(name) else _FOLDERS.sub("", _URL.sub("URL", value))


def public_words(words: Iterable[str]) -> list[str]:
    found = []
    for before, word in pairwise(["", *words]):
        name, sign, value = word.partition("=")
        if sign and re.fullmatch(r"[\w-]+", name):
            found.append(f"{name}={public_value(name, value)}")
        else:
            found.append(public_value(before if before.startswith("-") and "=" not in before else "", word))
    return found
