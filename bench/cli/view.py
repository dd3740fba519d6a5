import sys
from typing import Annotated

import typer

from bench.cli import options
from bench.cli.output import notice, print_json


def command(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="NAME", help="A stored run, or two to see side by side."),
    ] = None,
    port: Annotated[
        int,
        typer.Option(metavar="N", show_default=False, help="The port on 127.0.0.1. By default a free one."),
    ] = 0,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Only print the address.")] = False,
    profile: options.StoredProfile = None,
    suite: options.StoredSuite = None,
    results: options.Results = options.DEFAULT_RESULTS,
    as_json: options.AsJson = False,
) -> None:
    """Read prompts, replies and verdicts in the browser, until Ctrl-C.

    Example: bench view qwen3-8b-q8 qwen3-8b-q4
    """
    from bench import api

    with api.view(
        *names or (), results=results, suite=suite, profile=profile, port=port, browser=not no_browser
    ) as viewer:
        if as_json:
            print_json({"format": 1, "url": viewer.url, "port": viewer.port, "runs": viewer.runs})
        else:
            print(viewer.url)
        sys.stdout.flush()
        notice("The viewer is running. Ctrl-C ends it.")
        viewer.wait()
