"""A sheet's facts, spread through a text of any length."""

from collections import deque
from functools import lru_cache

from bench.tasks.context.dice import Dice
from bench.tasks.context.facts import decoy, sheet
from bench.tasks.context.words import filler_sentence

_DECOY_EVERY = 6
_PARAGRAPH_SENTENCES = 8
_KEPT_TEXTS = 16


@lru_cache(maxsize=_KEPT_TEXTS)
def long_text(text: int, characters: int) -> str:
    """The text numbered `text`, which ends within a few sentences of `characters`.

    Each size has filler of its own. A server would take a common opening for a reason to reuse a slot, and
    so drop a text that is still being asked about.
    """
    facts, dice = sheet(text), Dice(f"context filler {text} {characters}")
    waiting = deque(facts.facts)
    sentences: list[str] = []
    # Depths count in the filler alone, so that a short text with many facts still keeps to its size.
    room = characters - sum(len(fact.sentence) + 1 for fact in waiting)
    filled = 0
    while waiting or filled < room:
        if waiting and waiting[0].depth * room <= filled:
            sentences.append(waiting.popleft().sentence)
        else:
            sentences.append(filler_sentence(dice) if dice.below(_DECOY_EVERY) else decoy(dice, facts))
            filled += len(sentences[-1]) + 1
    starts = range(0, len(sentences), _PARAGRAPH_SENTENCES)
    return "\n".join(" ".join(sentences[start : start + _PARAGRAPH_SENTENCES]) for start in starts)
