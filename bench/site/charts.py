"""Where things go in a chart; `templates/charts.html` draws them.

Positions are percentages of the plot, so that a chart fits any screen while its text keeps its size.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from bench.store.scores import Score
from bench.store.speed_records import Measurement, Spread

STYLES = 6
"""How many pairs of colour and shape there are to tell series apart."""

SCATTER_HEIGHT = 380
_SCATTER_WIDTHS = {"wide": 820, "narrow": 270}
_LETTER_WIDTH = 6.8
_LINE_HEIGHT = 15
_MARK_RADIUS = 6
_CROWD = 30

Box = tuple[float, float, float, float]


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: list[float]
    log: bool = False

    def at(self, value: float) -> float:
        """From the left."""
        scale = math.log if self.log else float
        return round(100 * (scale(value) - scale(self.low)) / (scale(self.high) - scale(self.low)), 2)

    def down(self, value: float) -> float:
        """From the top."""
        return round(100 - self.at(value), 2)


def linear_axis(low: float, high: float) -> Axis:
    """Round ends and at most nine ticks."""
    rough = (high - low or 1) / 7
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    first, last = math.floor(low / step), math.ceil(high / step)
    if first == last:
        first, last = (first - 1, last) if first > 0 else (first, last + 1)
    ticks = [round(index * step, 12) for index in range(first, last + 1)]
    return Axis(first * step, last * step, ticks)


def log_axis(low: float, high: float) -> Axis:
    low, high = low / 1.6, high * 1.6
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    for factors in ((1, 1.5, 2, 3, 5, 7), (1, 2, 5), (1, 3), (1,)):
        ticks = [
            tick for power in powers for factor in factors if low <= (tick := factor * 10.0**power) <= high
        ]
        if len(ticks) <= 7:
            break
    return Axis(low, high, ticks, log=True)


def bounds(estimate: Score) -> tuple[float, float]:
    """The 95% interval, or the score alone where there is none."""
    if estimate.low is None or estimate.high is None:
        return estimate.score, estimate.score
    return estimate.low, estimate.high


def score_axis(estimates: Iterable[Score]) -> Axis:
    ends = [end for estimate in estimates for end in bounds(estimate)] or [0, 100]
    return linear_axis(max(min(ends) - 1, 0), min(max(ends) + 1, 100))


@dataclass
class Point:
    """A run in the chart of quality against speed."""

    name: str
    page: str
    estimate: Score
    speed: float
    hardware: str
    """With the context and route where they are unusual, since only speeds taken alike can be compared."""
    speed_text: str
    best: bool = False
    """No run on the same hardware is as good and as fast, and better in one."""
    labels: dict[str, tuple[int, int, str]] = field(default_factory=dict)
    """For each width of screen where there is room: the label's offset in pixels, and its anchor."""


@dataclass(frozen=True)
class Scatter:
    x: Axis
    y: Axis
    groups: dict[str, list[Point]]
    """By hardware, the most used first; each from fast to slow."""

    @property
    def crowded(self) -> bool:
        return sum(map(len, self.groups.values())) > _CROWD


def short(name: str, length: int = 30) -> str:
    """`name` cut in the middle, since its end tells the quantisation."""
    return name if len(name) <= length else f"{name[: length - 11]}…{name[-10:]}"


def _overlap(a: Box, b: Box) -> bool:
    return a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]


def _place_labels(chart: Scatter, screen: str, width: int) -> None:
    """Label the best trade-offs first, then the others, wherever a label hides nothing."""
    points = [point for group in chart.groups.values() for point in group]
    points.sort(key=lambda point: (not point.best, -point.estimate.score))
    centres = [
        (chart.x.at(point.speed) * width / 100, chart.y.down(point.estimate.score) * SCATTER_HEIGHT / 100)
        for point in points
    ]
    taken = [(x - _MARK_RADIUS, y - _MARK_RADIUS, x + _MARK_RADIUS, y + _MARK_RADIUS) for x, y in centres]
    for point, (x, y) in zip(points, centres, strict=True):
        if not point.best and (chart.crowded or screen == "narrow"):
            break
        length = len(short(point.name)) * _LETTER_WIDTH
        places = [(8, -8, "start"), (11, 4, "start"), (-11, 4, "end"), (-8, -8, "end"), (8, 17, "start")]
        places += [(-8, 17, "end"), (0, -12, "middle"), (0, 21, "middle")]
        for dx, dy, anchor in places:
            left = x + dx - length * {"start": 0, "middle": 0.5, "end": 1}[anchor]
            box = (left, y + dy + 2 - _LINE_HEIGHT, left + length, y + dy + 2)
            if box[0] >= 0 and box[2] <= width + 10 and not any(_overlap(box, other) for other in taken):
                point.labels[screen] = (dx, dy, anchor)
                taken.append(box)
                break


def scatter(points: Sequence[Point]) -> Scatter:
    """Speeds on different hardware say nothing about the models, so each has its own best trade-offs."""
    groups: dict[str, list[Point]] = {}
    for point in sorted(points, key=lambda point: (-point.speed, -point.estimate.score)):
        group = groups.setdefault(point.hardware, [])
        point.best = all(
            point.estimate.score > other.estimate.score
            or (point.estimate.score, point.speed) == (other.estimate.score, other.speed)
            for other in group
        )
        group.append(point)
    speeds = [point.speed for point in points]
    chart = Scatter(
        log_axis(min(speeds), max(speeds)),
        score_axis(point.estimate for point in points),
        dict(sorted(groups.items(), key=lambda group: (-len(group[1]), group[0]))),
    )
    for screen, width in _SCATTER_WIDTHS.items():
        _place_labels(chart, screen, width)
    return chart


@dataclass(frozen=True)
class Series:
    name: str
    style: int
    figures: list[tuple[int, Spread]]
    """By context, from short to long."""


@dataclass(frozen=True)
class Lines:
    x: Axis
    y: Axis
    series: list[Series]

    def line(self, series: Series) -> str:
        return self._points((context, spread.median) for context, spread in series.figures)

    def band(self, series: Series) -> str:
        upper = [(context, spread.p90) for context, spread in series.figures]
        return self._points(upper + [(context, spread.p10) for context, spread in reversed(series.figures)])

    def _points(self, figures: Iterable[tuple[int, float]]) -> str:
        return " ".join(f"{self.x.at(context)},{self.y.down(value)}" for context, value in figures)


def _lines(series: Sequence[Series], *, log: bool) -> Lines | None:
    """A figure by context, with its band from p10 to p90."""
    spreads = [spread for one in series for _, spread in one.figures]
    if not spreads:
        return None
    contexts = sorted({context for one in series for context, _ in one.figures})
    x = Axis(contexts[0] / 1.3, contexts[-1] * 1.3, [], log=True)
    for context in contexts:
        if not x.ticks or x.at(context) - x.at(x.ticks[-1]) >= 12:
            x.ticks.append(context)
    low, high = min(spread.p10 for spread in spreads), max(spread.p90 for spread in spreads)
    return Lines(x, log_axis(low, high) if log else linear_axis(0, high), list(series))


def speed_charts(measurements: Sequence[tuple[str, Measurement]]) -> Iterator[tuple[str, str, Lines]]:
    """The title, the unit and the chart of each figure that was measured."""
    for title, unit, figure in (
        ("Generation", "tokens/s", "generation_tokens_per_s"),
        ("Prompt processing", "tokens/s", "prompt_tokens_per_s"),
        ("Time to first token", "seconds", "ttft_s"),
    ):
        series = [
            Series(
                name,
                style,
                [(row.context, spread) for row in timing.contexts if (spread := getattr(row, figure))],
            )
            for style, (name, timing) in enumerate(measurements)
        ]
        if chart := _lines([one for one in series if one.figures], log=figure == "ttft_s"):
            yield title, unit, chart
