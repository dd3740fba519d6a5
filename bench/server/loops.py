"""Finding, while a reply streams in, that it repeats one passage exactly and will not end by itself."""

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

_WORD = re.compile(r"\w+")
_LETTERS = re.compile(r"[^\W\d_]{2}")
_COUNT = re.compile(
    r"(\d[\d,.]{0,8}|hundreds?|thousands?|hundert|tausend)(?: of)?[ -]?"
    r"(?:\w+ )?(?:times|mal|x|lines|zeilen|rows|copies|repetitions|wiederholungen)\b"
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
        is_table = lines and all("|" in line or "\t" in line or line.endswith("\\\\") for line in lines)
        is_data = not _LETTERS.search(passage * 2) and (lines or _WORD.search(passage))
        words = _WORD.findall((passage * 3).lower())[1:-1]
        if is_table or is_data or _is_quoted(words, self._prompt_words):
            return float("inf")
        return 2 * self._asked_repeats

    @cached_property
    def _prompt_text(self) -> str:
        return " ".join(message["content"] for message in self._prompt).lower()

    @cached_property
    def _prompt_words(self) -> str:
        return f" {' '.join(_WORD.findall(self._prompt_text))} "

    @cached_property
    def _asked_repeats(self) -> float:
        """The largest count in words such as "500 times", for a passage that the prompt only describes."""
        counts = [re.sub("[,.]", "", count) for count in _COUNT.findall(self._prompt_text)]
        return max((float(count) if count.isdigit() else 5000 for count in counts), default=0)


def _is_quoted(words: list[str], prompt_words: str) -> bool:
    """Whether the prompt holds the passage. `words` are about three rounds of it, from any starting point."""
    size = (len(words) + 2) // 3
    if not words or not all(f" {word} " in prompt_words for word in set(words)):
        return False
    return any(f" {' '.join(words[start : start + size])} " in prompt_words for start in range(size))
