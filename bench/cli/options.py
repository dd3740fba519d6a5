"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from bench.options import Profile

DEFAULT_SUITE = "v2b"
DEFAULT_RESULTS = Path("results")

Model = Annotated[str, typer.Option("--model", "-m", help="The model's name, as the server lists it.")]
BaseUrl = Annotated[
    str | None,
    typer.Option(
        "--base-url",
        metavar="URL",
        help="The server. By default BENCH_BASE_URL, OPENAI_BASE_URL, or one found on the usual local ports.",
    ),
]
Name = Annotated[str | None, typer.Option("--name", help="The run's name. By default made from the model's.")]
StoredName = Annotated[str, typer.Argument(metavar="NAME", help="A stored run; see `bench list`.")]
SuiteName = Annotated[
    str, typer.Option("--suite", metavar="NAME|FILE", help="A shipped suite or a suite file.")
]
StoredSuite = Annotated[
    str | None,
    typer.Option("--suite", metavar="NAME|FILE", help="Needed only where several suites hold the name."),
]
Results = Annotated[Path, typer.Option("--results", metavar="DIR", help="The folder of stored runs.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object on standard output.")]
Tasks = Annotated[list[str] | None, typer.Option("--task", "-t", help="Only this task. Can be repeated.")]
ProfileName = Annotated[
    Profile, typer.Option("--profile", case_sensitive=False, help="quick: the fixed sample. full: all items.")
]
StoredProfile = Annotated[
    Profile | None, typer.Option("--profile", case_sensitive=False, help="By default the more complete one.")
]
Hardware = Annotated[
    str | None, typer.Option("--hardware", metavar="TEXT", help="The server's hardware, such as 'RTX 4090'.")
]
ExtraBody = Annotated[
    str | None, typer.Option("--extra-body", metavar="JSON", help="More fields for every request.")
]
