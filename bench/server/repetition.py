"""Whether a reply that was cut off ends in a loop."""

from collections.abc import Sequence

_SAME_PIECES = 25
"""Ollama ends a stream at the 31st equal token, ignoring the white space around each."""
_LONGEST_PHRASE = 2000


def repeats_a_token(pieces: Sequence[str]) -> bool:
    return len(pieces) >= _SAME_PIECES and len({piece.strip() for piece in pieces[-_SAME_PIECES:]}) == 1


def repeats_a_phrase(text: str, *, times: int, characters: int) -> bool:
    """Whether `text` ends with one phrase at least `times` in a row, over at least `characters`."""
    for period in range(1, min(_LONGEST_PHRASE, len(text) // times) + 1):
        span = max(period * times, characters)
        if span <= len(text) and text[-1] == text[-1 - period] and text.endswith(text[-span:-period]):
            return True
    return False
