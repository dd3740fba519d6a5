"""The order in which candidates are preferred."""

import logging
from collections.abc import Mapping

from bench.core.sizes import size
from bench.pick.entrant import Entrant
from bench.store.picks import Entry, Preference

log = logging.getLogger("bench")

_BEHIND = {
    Preference.SIZE: "It is larger than the baseline.",
    Preference.SPEED: "It is slower than the baseline.",
    Preference.MEMORY: "It takes more memory than the baseline.",
}


def in_order(
    by: Preference, baseline: Entrant, entries: Mapping[Entrant, Entry]
) -> tuple[Preference, list[Entrant], dict[Entrant, str]]:
    """What the order goes by, the candidates in that order, and why some are no better than the baseline.

    `entries` are in the order given, which decides ties, and everything if a figure is unknown.
    """
    others = [each for each in entries if each is not baseline]
    costs = _costs(by, {each: entry for each, entry in entries.items() if not each.failure})
    unknown = [each for each in others if not (costs.get(each) or each.failure)]
    if unknown:
        if by is not Preference.ORDER:
            log.info(
                "The %s of %s is unknown, so the order given is the order of preference.", by, unknown[0].name
            )
        return Preference.ORDER, others, {}
    others.sort(key=lambda each: costs.get(each) or 0)
    bar = costs.get(baseline)
    return by, others, {each: _BEHIND[by] for each in others if bar and (costs.get(each) or 0) > bar}


def too_large(entry: Entry, most: int) -> str | None:
    """Why the model does not fit `--max-memory`."""
    if entry.memory and (taken := entry.memory.decisive_bytes) > most:
        return f"It takes {size(taken)} of memory, which is over {size(most)}."
    if not entry.memory and (entry.size_bytes or 0) > most:
        return f"Its weights alone are over {size(most)}."
    return None


def time_for_an_answer(entries: list[Entry]) -> list[float | None]:
    """For each, a figure that is lower for a faster model. Only their ratios mean something."""
    lengths = [entry.tokens_per_item for entry in entries if entry.tokens_per_item]
    # Quantisations write about as much as each other. Where thinking is on in one, tokens/s says little.
    is_alike = not lengths or max(lengths) < 1.5 * min(lengths)
    if is_alike and all(entry.tokens_per_s for entry in entries):
        return [1 / (entry.tokens_per_s or 1) for entry in entries]
    return [entry.seconds_per_item for entry in entries]


def _costs(by: Preference, entries: Mapping[Entrant, Entry]) -> dict[Entrant, float | None]:
    if by is Preference.SPEED:
        return dict(zip(entries, time_for_an_answer([*entries.values()]), strict=True))
    if by is Preference.MEMORY:
        return {
            each: entry.memory.decisive_bytes if entry.memory else None for each, entry in entries.items()
        }
    return {each: entry.size_bytes for each, entry in entries.items()} if by is Preference.SIZE else {}
