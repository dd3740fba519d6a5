"""Finding, while a reply streams in, that it repeats one passage exactly and will not end by itself."""

import math
import re
from collections.abc import Sequence
from functools import cached_property

from bench.core.chat import Message

_FEWEST_REPEATS = 4
_FEWEST_CHARACTERS = 3000
_LONGEST_PASSAGE = 4000
_STEP = 256
"""The text is looked at only after this many new characters, so that most chunks cost next to nothing."""
_PROBE = _FEWEST_CHARACTERS // 2

_NO_WORD = re.compile(r"[\W_]+")
_LETTERS = re.compile(r"[^\W\d_]{2}")
_COUNT = re.compile(r"(\d[\d,.]{0,8})[ -]?(?:times|mal|[x×]|lines|zeilen|rows|copies|repetitions)\b")
_SMALL_COUNT = re.compile(r"[a-z] (?:times|copies|repetitions)\b")
_LARGEST_SMALL_COUNT = 9
_ANY_COUNT = re.compile(
    r"(?:ten|eleven|twelve|teen|ty(?:-\w+)?|dozen|hundred|thousand|million|as many)s?(?: of)?"
    r" (?:times|copies|repetitions|lines|rows)\b|(?:zehn|zig|ßig|hundert|tausend) ?mal"
    r"|(?<!not )(?<!n't )(?<!never )\b(?:repeat|wiederhole)\b(?! (?:yourself|dich)\b)"
)


class LoopWatch:
    """Its work for a chunk is bounded, however long the reply gets."""

    def __init__(self, prompt: Sequence[Message]) -> None:
        self._prompt = prompt
        self._new = ""
        self._backwards = ""
        """The end of the text, reversed: `str.find` takes linear time, which `str.rfind` does not promise."""
        self._period = 0
        self._looping = 0
        """The characters for which the text has had that period."""
        self._allowed = 0.0
        """How many of them a sound reply could have."""

    def feed(self, text: str) -> bool:
        """Take the next text of the reply, and tell whether a loop is beyond doubt."""
        self._new += text
        if len(self._new) < _STEP:
            return False
        added, self._new = self._new[::-1], ""
        self._backwards = tail = (added + self._backwards)[: _FEWEST_REPEATS * _LONGEST_PASSAGE]
        period = tail.find(tail[:_PROBE], 1, _LONGEST_PASSAGE + _PROBE)
        span = max(_FEWEST_CHARACTERS, _FEWEST_REPEATS * period)
        if period < 0 or not tail.startswith(tail[: span - period], period) or len(tail) < span:
            self._period = 0
            return False
        if period == self._period:
            self._looping += len(added)
        else:
            self._period, self._looping = period, span
            self._allowed = period * self._sound_repeats(tail[:period][::-1])
        return self._looping > self._allowed

    def _sound_repeats(self, passage: str) -> float:
        """How often a reply that is no loop could hold `passage`, which may start in the middle of a word."""
        lines = [line.strip() for line in (passage * 3).split("\n")[1:-1] if line.strip()]
        is_table = lines and all(line[0] == "|" or " | " in line or "\t" in line for line in lines)
        letters = _NO_WORD.sub("", passage.lower())
        is_data = not _LETTERS.search(passage * 2) and (lines or letters)
        if is_table or is_data or _is_quoted(letters, self._prompt_letters):
            return math.inf
        # The prompt may only describe the passage, as in "write the alphabet 500 times".
        if _ANY_COUNT.search(self._prompt_text):
            return math.inf
        counts = [int(_NO_WORD.sub("", count)) for count in _COUNT.findall(self._prompt_text)]
        return 2 * max([*counts, _LARGEST_SMALL_COUNT * bool(_SMALL_COUNT.search(self._prompt_text))])

    @cached_property
    def _prompt_text(self) -> str:
        return " ".join(message["content"] for message in self._prompt).lower()

    @cached_property
    def _prompt_letters(self) -> str:
        return _NO_WORD.sub("", self._prompt_text)


def _is_quoted(letters: str, prompt: str) -> bool:
    """Whether the prompt holds the passage, from whichever point in it. Both are only letters and digits."""
    half = len(letters) // 2
    if (
        letters[:half] not in prompt and letters[half:] not in prompt
    ):  # Any starting point keeps one half whole.
        return False
    return any(letters[start:] + letters[:start] in prompt for start in range(len(letters)))
