"""Speed as tables and as JSON."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from bench.cli.output import print_table, say
from bench.core.enums import Route

if TYPE_CHECKING:
    from bench.store.speed_records import ContextSpeed, LoadLevel, Measurement, Spread, StoredSpeed


def print_speed(stored: "StoredSpeed") -> None:
    """Each stored route, and the hub's overhead where there are both."""
    for index, measurement in enumerate(stored.routes.values()):
        if index:
            say()
        print_measurement(measurement)
    print_overhead(stored)


def print_measurement(measurement: "Measurement") -> None:
    say(f"Speed of {measurement.model}, route {measurement.route}, {measurement.date:%Y-%m-%d}", style="bold")
    say(f"Server: {_server(measurement)}")
    say(f"Hardware: {measurement.hardware or 'not given (--hardware)'}")
    if measurement.contexts:
        say()
        header = ["Context", "n", "First token, s", "Prompt, tokens/s", "Generation, tokens/s"]
        rows = [
            _row(row.context, row, row.prompt_tokens_per_s, row.generation_tokens_per_s)
            for row in measurement.contexts
        ]
        print_table(header, rows, text_columns=0)
        for context in sorted({level.context for level in measurement.load}):
            say()
            header = ["At once", "n", "First token, s", "Total, tokens/s", "Per user, tokens/s"]
            rows = [
                _row(level.concurrency, level, level.total_tokens_per_s, level.user_tokens_per_s)
                for level in measurement.load
                if level.context == context
            ]
            print_table(header, rows, text_columns=0, title=f"Under load, at context {context:,}")
        estimates = " ~ marks an estimate." if any(row.estimated for row in measurement.contexts) else ""
        say(f"Each figure is the median (p10–p90) of n repetitions.{estimates}", style="dim")
    for warning in measurement.warnings:
        say(f"Warning: {warning}", style="yellow")
    for failure in measurement.failed:
        say(f"{failure.label} failed: {failure.cause}", style="red")


def print_overhead(stored: "StoredSpeed") -> None:
    if len(stored.routes) < len(Route):
        return
    say()
    overhead = stored.overhead()
    if not overhead:
        say("The two routes have no context in common, so the hub's overhead is unknown.")
        return
    print_table(
        ["Context", "First token", "Prompt speed", "Generation speed"],
        [
            [
                f"{row.context:,}",
                f"{round(1000 * row.ttft_s):+,} ms{'' if row.clear else ' (within noise)'}",
                _percent(row.prompt_percent),
                _percent(row.generation_percent),
            ]
            for row in overhead
        ],
        text_columns=0,
        title="The hub's overhead (hub minus direct)",
    )


def as_object(name: str, suite: str, measurement: "Measurement") -> dict[str, Any]:
    """What `bench speed --json` prints: the stored form without the raw samples."""
    samples = {"contexts": {"__all__": {"samples"}}, "load": {"__all__": {"rounds"}}}
    return {"format": 1, "name": name, "suite": suite, **measurement.model_dump(mode="json", exclude=samples)}


def _server(measurement: "Measurement") -> str:
    server = measurement.server
    facts = [
        " ".join(filter(None, [server.software, server.version])),
        server.model_file,
        server.quantisation,
        server.context_size and f"context {server.context_size:,}",
        server.slots and f"{server.slots} slot{'s' if server.slots > 1 else ''}",
    ]
    return ", ".join(str(fact) for fact in facts if fact) or "tells nothing about itself"


def _row(label: int, figures: "ContextSpeed | LoadLevel", *rates: "Spread | None") -> list[str]:
    cells = [_cell(rate, _rate, figures.estimated) for rate in rates]
    return [f"{label:,}", str(figures.repetitions), _cell(figures.ttft_s, _seconds), *cells]


def _cell(figure: "Spread | None", form: Callable[[float, float], str], estimated: bool = False) -> str:
    if figure is None:
        return "–"
    median, low, high = (form(value, figure.median) for value in (figure.median, figure.p10, figure.p90))
    return f"{'~' if estimated else ''}{median} ({low}–{high})"


def _seconds(value: float, size: float) -> str:
    return f"{value:,.{3 if size < 1 else 2 if size < 10 else 1}f}"


def _rate(value: float, size: float) -> str:
    return f"{value:,.{2 if size < 10 else 1 if size < 100 else 0}f}"


def _percent(value: float | None) -> str:
    return "–" if value is None else f"{value:+z.1f}%"
