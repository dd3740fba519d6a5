import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from bench.cli import options
from bench.cli.output import console, notice, print_json, warn
from bench.cli.speed_view import as_object, print_measurement, print_overhead
from bench.core.enums import Route

if TYPE_CHECKING:
    from bench.speed.run import Step
    from bench.store.run import Run
    from bench.store.speed_records import Measurement


def command(
    model: options.Model,
    base_url: options.BaseUrl = None,
    name: options.Name = None,
    context: Annotated[
        list[str] | None,
        typer.Option(
            metavar="N",
            help="A prompt's tokens, such as 2048 or 8k. Can be repeated. "
            "By default 512, 2048, 8192 and so on, as far as the server allows.",
        ),
    ] = None,
    repetitions: Annotated[int, typer.Option(metavar="N", help="Samples for each figure.")] = 5,
    route: Annotated[
        Route, typer.Option(case_sensitive=False, help="direct: the inference server. hub: a proxy.")
    ] = Route.DIRECT,
    alias: Annotated[
        str | None, typer.Option(metavar="NAME", help="The model's name at this server, if it is another.")
    ] = None,
    concurrency: Annotated[
        list[str] | None,
        typer.Option(metavar="N,N", help="Also measure with this many requests at once, such as 1,4,16."),
    ] = None,
    max_tokens: Annotated[
        int | None,
        typer.Option(metavar="N", help="A reply's tokens. By default 128, or 512 from a very fast server."),
    ] = None,
    temperature: Annotated[float, typer.Option(metavar="X")] = 0.7,
    timeout: Annotated[float, typer.Option(metavar="SECONDS", help="The silence that ends a request.")] = 300,
    hardware: options.Hardware = None,
    extra_body: options.ExtraBody = None,
    suite: options.SuiteName = options.DEFAULT_SUITE,
    results: options.Results = options.DEFAULT_RESULTS,
    as_json: options.AsJson = False,
) -> None:
    """Measure a model's speed at several context lengths.

    The figures are generation speed, prompt speed and time to first token.

    Example: bench speed --model qwen3-8b --base-url localhost:8080 --hardware "RTX 4090"
    """
    from bench.server.discovery import resolve_addresses
    from bench.speed.plan import SpeedPlan, parse_numbers
    from bench.speed.run import SpeedInterrupt, measure_speed
    from bench.store.run import Run, run_name
    from bench.suite.loader import load_suite

    plan = SpeedPlan(
        folder=Run(results, load_suite(suite).version, run_name(model, name)),
        model=model,
        route=route,
        alias=alias,
        contexts=parse_numbers("--context", context or []),
        repetitions=repetitions,
        concurrency=parse_numbers("--concurrency", concurrency or []),
        output_tokens=max_tokens,
        temperature=temperature,
        silence_s=timeout,
        hardware=hardware,
        extra_body=options.parse_extra_body(extra_body),
        address=resolve_addresses([] if base_url is None else [base_url])[0],
    )
    try:
        with showing_steps() as progress:
            measurement = measure_speed(plan, progress)
    except SpeedInterrupt as interrupt:
        if interrupt.measurement.contexts:
            _report(plan.folder, interrupt.measurement, as_json=as_json)
            notice("Interrupted. Measure the rest with --context; the figures above are kept.")
        raise
    _report(plan.folder, measurement, as_json=as_json)
    if measurement.failed:
        raise typer.Exit(1)


@contextmanager
def showing_steps() -> Iterator[Callable[["Step"], None]]:
    """Progress that is drawn only between requests: a drawing thread would delay the clock's readings."""
    if not sys.stderr.isatty():
        yield lambda step: notice(f"{step.label}: {step.done} of {step.total}")
        return
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

    columns = TextColumn("{task.description}"), BarColumn(), MofNCompleteColumn()
    with Progress(*columns, console=console(stderr=True), transient=True, auto_refresh=False) as bar:
        task = bar.add_task("Connecting", total=1)
        yield lambda step: bar.update(
            task, description=step.label, completed=step.done, total=step.total, refresh=True
        )


def _report(folder: "Run", measurement: "Measurement", *, as_json: bool) -> None:
    from bench.store.speed_records import FILE_NAME, read_speed

    if as_json:
        print_json(as_object(folder.name, folder.suite, measurement))
        for text in measurement.warnings:
            warn(text)
    else:
        print_measurement(measurement)
    if measurement.contexts and (stored := read_speed(folder.path)):
        if not as_json:
            print_overhead(stored)
        notice(f"Stored in {folder.path / FILE_NAME}.")
