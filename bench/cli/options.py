"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from bench.core import defaults
from bench.core.enums import Profile, Thinking

DEFAULT_SUITE = defaults.DEFAULT_SUITE
DEFAULT_RESULTS = Path("results")

Model = Annotated[
    str, typer.Option("--model", "-m", metavar="MODEL", help="The model's name, as the server lists it.")
]
BASE_URL_HELP = (
    "The server. By default BENCH_BASE_URL, OPENAI_BASE_URL, or one found on the usual local ports."
)
BaseUrl = Annotated[str | None, typer.Option("--base-url", metavar="URL", help=BASE_URL_HELP)]
Name = Annotated[
    str | None,
    typer.Option("--name", metavar="NAME", help="The run's name. By default made from the model's."),
]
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
Tasks = Annotated[
    list[str] | None, typer.Option("--task", "-t", metavar="TASK", help="Only this task. Can be repeated.")
]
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
TrainingCutoff = Annotated[
    str | None, typer.Option("--training-cutoff", metavar="YYYY-MM", help="The model's last month of data.")
]
Timeout = Annotated[
    float, typer.Option("--timeout", metavar="SECONDS", help="The silence that ends a request.")
]
Patience = Annotated[
    float, typer.Option("--patience", metavar="SECONDS", help="The wait for a server that is down.")
]
Concurrency = Annotated[
    int | None,
    typer.Option(
        "--concurrency", metavar="N", help="Requests at once for each server. By default its slots, or 4."
    ),
]
Repeats = Annotated[
    int | None, typer.Option("--repeats", metavar="K", help="Ask each item K times, each with its own seed.")
]
Repeat = Annotated[
    int, typer.Option("--repeat", min=0, metavar="N", help="Which of the item's repeats, from 0.")
]
LimitOrAll = Annotated[
    str | None, typer.Option("--limit", metavar="N|all", help="Only the first N items of each task's sample.")
]
SwappingUrl = Annotated[
    str | None,
    typer.Option("--base-url", metavar="URL", help="A running server that has the models under these names."),
]
AsMarkdown = Annotated[bool, typer.Option("--markdown", help="Print a table for a forum or a model card.")]
Setups = Annotated[
    Path | None,
    typer.Option(
        "--setups", metavar="FILE", help="A TOML file of candidates with flags, commands or settings."
    ),
]
LlamaServer = Annotated[
    str | None,
    typer.Option("--llama-server", metavar="FILE", help="By default the one on PATH, or else the demo's."),
]
ServerFlags = Annotated[
    str | None,
    typer.Option(
        "--server-flags", metavar="TEXT", help="More flags for every llama-server, such as '-ngl 99'."
    ),
]

# The settings are None unless given. `bench.core.settings.choose_settings` checks them and has the defaults.
MaxTokens = Annotated[
    int | None,
    typer.Option("--max-tokens", metavar="N", help="The most output tokens for a reply. By default 16384."),
]
Temperature = Annotated[float | None, typer.Option("--temperature", metavar="X", help="By default 0.")]
TopP = Annotated[
    float | None, typer.Option("--top-p", metavar="X", help="Sample from this share of the probability.")
]
TopK = Annotated[int | None, typer.Option("--top-k", metavar="N", help="Sample from the N likeliest tokens.")]
MinP = Annotated[
    float | None,
    typer.Option("--min-p", metavar="X", help="Leave out tokens under this share of the likeliest."),
]
PresencePenalty = Annotated[
    float | None,
    typer.Option("--presence-penalty", metavar="X", help="Discourage tokens that were used, -2 to 2."),
]
Sampling = Annotated[
    str | None,
    typer.Option("--sampling", metavar="server", help="Send no sampling settings: use the server's own."),
]
Seed = Annotated[str | None, typer.Option("--seed", metavar="N|none", help="By default 1234.")]
System = Annotated[
    str | None,
    typer.Option("--system", metavar="TEXT|@FILE", help="System text. It goes before a task's own."),
]
ThinkingLevel = Annotated[
    Thinking | None, typer.Option("--thinking", case_sensitive=False, help="By default as the server has it.")
]
KeepLoops = Annotated[
    bool, typer.Option("--keep-loops", help="Let a reply that repeats itself run to its limit.")
]
