"""`bench demo`"""

import shlex
import shutil
from pathlib import Path
from typing import Annotated

import typer

from bench.cli.output import console, notice, plain
from bench.cli.progress import Meter

_SUITE = "smoke"
# Short enough for two cores, and long enough for a chart of speed by context.
_RUN = ("--max-tokens", "160")
_SPEED = ("--context", "128", "--context", "512", "--max-tokens", "32")
_REPETITIONS = 3


def command(
    context: typer.Context,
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
    from bench.demo.model import ensure_model
    from bench.launch.llama_cpp import find_server, serving
    from bench.store.run import Run, run_name
    from bench.store.speed_records import read_speed

    folder.mkdir(parents=True, exist_ok=True)
    server = find_server()
    with Meter() as meter:
        model = gguf or ensure_model(meter.on_download)

    # An interrupted demo resumes. A finished one starts again, since llama.cpp or the suite may be newer.
    earlier = Run(folder / "results", _SUITE, run_name(model.stem, None))
    if read_speed(earlier.path):
        shutil.rmtree(earlier.path)

    stored = ("--suite", _SUITE, "--results", str(folder / "results"))
    notice(f"Starting llama.cpp with {model.name}.")
    with serving(server, model, folder / "llama.log") as base_url:
        served = ("--model", model.stem, "--base-url", base_url, *stored)
        _step(context, "run", *served, *_RUN, *(("--limit", str(limit)) if limit else ()))
        _step(
            context, "speed", *served, *_SPEED, "--repetitions", str(min(limit or _REPETITIONS, _REPETITIONS))
        )
    notice("Stopped llama.cpp.")
    _step(context, "publish", *stored, "--docs", str(folder / "docs"), "--build")
    notice("\nNext, with a server of your own: `make quick MODEL=...`, or `bench run --model ...`.")


def _step(context: typer.Context, *words: str) -> None:
    """Show a command as the user would type it, and run it."""
    console(stderr=True).print(plain(f"\n$ bench {shlex.join(words)}"), style="bold")
    if status := context.find_root().command.main(list(words), prog_name="bench", standalone_mode=False):
        raise typer.Exit(status)
