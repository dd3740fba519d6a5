"""A pick's page: what it says, cleaned for publication, and its chart of loss against size."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from bench.analysis.figures import size
from bench.pick.table import legend, loss_range, table_of
from bench.site.charts import Axis, linear_axis
from bench.site.privacy import Scrubber
from bench.site.results import page_of
from bench.store.picks import Entry, Loss, Pick, Standing, list_picks, read_pick

_STYLES = {Standing.WITHIN: 2, Standing.WORSE: 1, None: 0}
_OTHER_STYLE = 5


@dataclass(frozen=True)
class Mark:
    entry: Entry
    x: float
    loss: Loss

    @property
    def style(self) -> int:
        return _STYLES.get(self.entry.verdict, _OTHER_STYLE)

    @property
    def verdict(self) -> str:
        return (self.entry.verdict or "baseline").replace("_", " ")

    @property
    def words(self) -> str:
        loss = f"loses {self.loss.difference:z.1f} points ({loss_range(self.loss)})"
        facts = [
            self.verdict,
            self.entry.size_bytes and size(self.entry.size_bytes),
            self.entry.loss and loss,
        ]
        return ", ".join(str(fact) for fact in facts if fact)


@dataclass(frozen=True)
class LossChart:
    x: Axis
    x_title: str
    y: Axis
    marks: list[Mark]


@dataclass(frozen=True)
class PublicPick:
    pick: Pick

    @cached_property
    def page(self) -> str:
        return page_of("picks", self.pick.name)

    @property
    def table(self) -> tuple[list[str], list[list[str]]]:
        return table_of(self.pick)

    @property
    def legend(self) -> str:
        return legend(self.pick)

    @property
    def chart(self) -> LossChart | None:
        """Where the sizes are unknown or alike, as with settings, the order of preference stands in."""
        pick = self.pick
        entries = [*(entry for entry in pick.candidates if entry.loss), pick.reference]
        if len(entries) < 2:
            return None
        sizes = [entry.size_bytes or 0 for entry in entries]
        if all(sizes) and len(set(sizes)) == len(sizes):
            unit, name = (1e9, "GB") if max(sizes) >= 1e9 else (1e6, "MB")
            places, title = [each / unit for each in sizes], f"File size, {name}"
            room = (max(places) - min(places)) / 20
            x = linear_axis(max(0, min(places) - room), max(places) + room)
        else:
            places, title = [float(place + 1) for place in range(len(entries))], "Order of preference"
            x = Axis(0.5, len(entries) + 0.5, places)
        none = Loss(difference=0, low=0, high=0)
        marks = [Mark(entry, place, entry.loss or none) for entry, place in zip(entries, places, strict=True)]
        ends = [pick.margin, *(end for mark in marks for end in (mark.loss.low, mark.loss.high))]
        return LossChart(x, title, linear_axis(min(ends) - 0.5, max(ends) + 0.5), marks)


def read_picks(results: Path, suite: str) -> list[PublicPick]:
    """The newest first."""
    clean, picks = Scrubber(), [read_pick(path) for path in list_picks(results, suite)]
    cleaned = (Pick.model_validate(clean.values(pick.model_dump(mode="json"))) for pick in picks)
    return [PublicPick(pick) for pick in sorted(cleaned, key=lambda pick: pick.date, reverse=True)]
