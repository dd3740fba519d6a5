"""Options that several commands share."""

import json
import re
from pathlib import Path
from typing import Annotated, Any

import typer

from bench.core.enums import Profile
from bench.core.errors import InputError

DEFAULT_SUITE = "v2b"
DEFAULT_RESULTS = Path("results")
_MAX_BODY, _MAX_BRACKETS = 100_000, 100
_OWN_FIELDS = {
    "model": "Use --model.",
    "temperature": "Use --temperature.",
    **dict.fromkeys(("max_tokens", "max_completion_tokens"), "Use --max-tokens."),
    **dict.fromkeys(
        ("messages", "stream", "n"), "Leave it out: each request streams one reply to one prompt."
    ),
}

Model = Annotated[str, typer.Option("--model", "-m", help="The model's name, as the server lists it.")]
BASE_URL_HELP = (
    "The server. By default BENCH_BASE_URL, OPENAI_BASE_URL, or one found on the usual local ports."
)
BaseUrl = Annotated[str | None, typer.Option("--base-url", metavar="URL", help=BASE_URL_HELP)]
Name = Annotated[str | None, typer.Option("--name", help="The run's name. By default made from the model's.")]
StoredName = Annotated[str, typer.Argument(metavar="NAME", help="A stored run; see `bench list`.")]
SuiteName = Annotated[
    str, typer.Option("--suite", metavar="NAME|FILE", help="A shipped suite or a suite file.")
]
StoredSuite = Annotated[
    str | None,
    typer.Option("--suite", metavar="NAME|FILE", help="The run's suite. Grading needs an own suite's file."),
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
Limit = Annotated[
    int | None,
    typer.Option("--limit", min=1, metavar="N", help="Only the first N items of each task's sample."),
]
Note = Annotated[str | None, typer.Option("--note", metavar="TEXT", help="A remark for the run's page.")]


def _month(text: str | None) -> str | None:
    if text is not None and not re.fullmatch(r"[0-9]{4}-(0[1-9]|1[0-2])", text):
        raise typer.BadParameter("give a month as YYYY-MM, such as 2024-06.")
    return text


TrainingCutoff = Annotated[
    str | None,
    typer.Option(
        "--training-cutoff", metavar="YYYY-MM", callback=_month, help="The model's last month of data."
    ),
]


def parse_extra_body(text: str | None) -> dict[str, Any]:
    """The value of `--extra-body`, without fields that would break the request or hide a setting."""
    example = """Give a JSON object in single quotes, such as '{"top_k": 20}'."""
    if text is None:
        return {}
    if len(text) > _MAX_BODY or text.count("{") + text.count("[") > _MAX_BRACKETS:
        raise InputError(
            f"--extra-body has over {_MAX_BODY:,} characters or {_MAX_BRACKETS} brackets.", example
        )
    try:
        body = json.loads(text.removeprefix("\ufeff"))
        json.dumps(body, allow_nan=False, ensure_ascii=False).encode()
    except ValueError as error:
        raise InputError(f"--extra-body is not valid JSON: {error}.", example) from None
    if not isinstance(body, dict):
        raise InputError("--extra-body is not a JSON object.", example)
    if ours := sorted(body.keys() & _OWN_FIELDS.keys()):
        raise InputError(f"--extra-body cannot set `{ours[0]}`.", _OWN_FIELDS[ours[0]])
    return body
