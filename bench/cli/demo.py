"""`bench demo`"""

import shlex
import shutil
from pathlib import Path
from typing import Annotated, Any

import typer

from bench.cli import publish
from bench.cli.output import console, notice, plain
from bench.cli.progress import Meter
from bench.cli.scores_view import report
from bench.cli.speed import showing_steps
from bench.cli.speed_view import print_measurement

_SUITE = "smoke"
_REPETITIONS = 3


def command(
    folder: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the run and its site.")] = Path(
        "demo"
    ),
    gguf: Annotated[
        Path | None,
        typer.Option(metavar="FILE", exists=True, dir_okay=False, help="A model of your own to serve."),
    ] = None,
    limit: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="At most N items of each task, and N speed samples."),
    ] = None,
) -> None:
    """Score, time and publish a small model, from nothing.

    It needs no server, Docker or benchmark data. The first time, it downloads llama.cpp and the model.

    Example: bench demo
    """
    from bench import api
    from bench.demo.model import ensure_model
    from bench.launch.llama_cpp import find_server, serving
    from bench.store.run import Run, run_name

    folder.mkdir(parents=True, exist_ok=True)
    server = find_server()
    with Meter() as meter:
        model = gguf or ensure_model(meter.on_download)

    # An interrupted demo resumes. A finished one starts again, since llama.cpp or the suite may be newer.
    results = folder / "results"
    earlier = Run(results, _SUITE, run_name(model.stem, None))
    if earlier.read_speed():
        shutil.rmtree(earlier.path)

    notice(f"Starting llama.cpp with {model.name}.")
    with serving(server, model, folder / "llama.log") as base_url:
        served: dict[str, Any] = {
            "model": model.stem,
            "base_url": base_url,
            "suite": _SUITE,
            "results": results,
        }
        with Meter() as meter:
            result = api.run(
                **_shown("run", **served, max_tokens=160, limit=limit), on_status=meter.on_status
            )
        report(result, result.info, as_json=False)
        if not result.done:
            raise typer.Exit(1)
        # Short enough for two cores, and long enough for a chart of speed by context.
        sizes = {
            "context": [128, 512],
            "max_tokens": 32,
            "repetitions": min(limit or _REPETITIONS, _REPETITIONS),
        }
        with showing_steps() as on_step:
            speed = api.speed(**_shown("speed", **served, **sizes), on_step=on_step)
        print_measurement(speed)
        if speed.failed:
            raise typer.Exit(1)
    notice("Stopped llama.cpp.")
    publish.command(**_shown("publish", suite=_SUITE, results=results, docs=folder / "docs", build=True))
    notice("\nNext, with a server of your own: `make quick MODEL=...`, or `bench run --model ...`.")


def _shown(command: str, **options: Any) -> dict[str, Any]:
    """Show a step as the command that a user would type for it. Returns `options`."""
    words = [command]
    for name, given in options.items():
        for value in given if isinstance(given, list) else [given] * (given is not None):
            words += [f"--{name.replace('_', '-')}", *([] if value is True else [str(value)])]
    console(stderr=True).print(plain(f"\n$ bench {shlex.join(words)}"), style="bold")
    return options
