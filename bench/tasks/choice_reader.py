"""Read which option a reply chooses."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

_MARKUP = re.compile(r"[*$`{}]|\\(?:text|mathbf|mathrm|textbf)|\\[()\[\]]")
_STATED = re.compile(r"(?i:(?:answer|antwort)(?: is| ist|:)|\\boxed)[\s:]{0,9}\(?([A-Z])\b")


@dataclass(frozen=True, slots=True)
class Choice:
    letter: str | None
    reason: str


def read_choice(answer: str, options: Sequence[str]) -> Choice:
    letters = _STATED.findall(_MARKUP.sub("", answer))
    if not letters or ord(letters[-1]) - ord("A") >= len(options):
        return Choice(None, "no option is chosen")
    return Choice(letters[-1], "the last stated choice")
