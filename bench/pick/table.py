"""A pick as a table, for the terminal, a forum and the site."""

import shlex
from math import ceil

from bench.analysis import markdown
from bench.analysis.figures import UNKNOWN, rate, size, span
from bench.store.picks import Entry, Loss, Pick

_HEADER = ("model", "verdict", "loss", "range", "items", "size", "memory", "tokens/s", "tokens/item", "drift")
_ALWAYS = 5
TEXT_COLUMNS = 2


def table_of(pick: Pick) -> tuple[list[str], list[list[str]]]:
    """A header and rows, without the columns in which nothing is known."""
    rows = [_row(pick, entry) for entry in (*pick.candidates, pick.reference)]
    kept = [
        place
        for place in range(len(_HEADER))
        if place < _ALWAYS or any(row[place] != UNKNOWN for row in rows)
    ]
    return [_HEADER[place] for place in kept], [[row[place] for place in kept] for row in rows]


def legend(pick: Pick) -> str:
    entries = (pick.reference, *pick.candidates)
    sentences = [
        f"Loss is the baseline's score minus the model's, in points on suite {pick.suite}, with a margin of "
        f"{pick.margin:g}. Its range allows for the repeated looks and the number of candidates."
    ]
    if any(entry.drift for entry in entries):
        sentences.append("Drift is the KL divergence from the baseline, and decides nothing.")
    if any(entry.memory for entry in entries):
        sentences.append("Memory was measured after the replies.")
    return " ".join(sentences)


def as_markdown(pick: Pick) -> str:
    return markdown.post(
        pick.summary,
        *table_of(pick),
        text_columns=TEXT_COLUMNS,
        notes=[*pick.notes, legend(pick)],
        hardware=[pick.hardware],
        command=shlex.split(pick.command),
    )


def loss_range(loss: Loss) -> str:
    """The upper end is rounded up, as in the sentence that promises "at most" so much."""
    return span(loss.low, ceil(10 * loss.high) / 10)


def _row(pick: Pick, entry: Entry) -> list[str]:
    verdict = (entry.verdict or "baseline").replace("_", " ")
    return [
        entry.name,
        f"{verdict}, picked" if entry.name == pick.pick else verdict,
        f"{entry.loss.difference:z.1f}" if entry.loss else UNKNOWN,
        loss_range(entry.loss) if entry.loss else UNKNOWN,
        f"{entry.items:,}" if entry.items else UNKNOWN,
        size(entry.size_bytes),
        entry.memory.shown if entry.memory else UNKNOWN,
        rate(entry.tokens_per_s),
        UNKNOWN if entry.tokens_per_item is None else f"{entry.tokens_per_item:,.0f}",
        f"{entry.drift.kl:.4f}" if entry.drift else UNKNOWN,
    ]
