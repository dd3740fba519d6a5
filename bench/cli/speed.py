import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from bench.cli import options
from bench.cli.output import console, notice, print_json, warn
from bench.cli.speed_view import as_object, print_measurement, print_overhead
from bench.core.defaults import DEFAULT_SILENCE_S
from bench.core.enums import Route

if TYPE_CHECKING:
    from bench.speed.run import SpeedResult, Step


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
    timeout: options.Timeout = DEFAULT_SILENCE_S,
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
    from bench import api
    from bench.speed.run import SpeedInterrupt

    try:
        with showing_steps() as on_step:
            result = api.speed(
                model,
                base_url=base_url,
                name=name,
                context=context,
                repetitions=repetitions,
                route=route,
                alias=alias,
                concurrency=concurrency,
                max_tokens=max_tokens,
                temperature=temperature,
                timeout=timeout,
                hardware=hardware,
                extra_body=extra_body,
                suite=suite,
                results=results,
                on_step=on_step,
            )
    except SpeedInterrupt as interrupt:
        if interrupt.measurement.contexts:
            _report(interrupt.measurement, as_json=as_json)
            notice("Interrupted. Measure the rest with --context; the figures above are kept.")
        raise
    _report(result, as_json=as_json)
    if result.failed:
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


def _report(result: "SpeedResult", *, as_json: bool) -> None:
    if as_json:
        print_json(as_object(result.run.name, result.run.suite, result))
        for text in result.warnings:
            warn(text)
    else:
        print_measurement(result)
    if result.contexts and (stored := result.run.read_speed()):
        if not as_json:
            print_overhead(stored)
        notice(f"Stored in {result.run.speed_path}.")
    if result.forecast:
        notice(result.forecast)
