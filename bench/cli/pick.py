import time
from typing import TYPE_CHECKING, Annotated

import typer

from bench.cli import options
from bench.cli.output import notice, print_json, print_table, require_one_format, say
from bench.cli.progress import Meter
from bench.core import defaults
from bench.core.enums import Profile

if TYPE_CHECKING:
    from bench.store.picks import Pick


def command(
    call: typer.Context,
    candidates: Annotated[
        list[str] | None,
        typer.Argument(metavar="CANDIDATE", help="GGUF files, models' names with --base-url, or setups."),
    ] = None,
    baseline: Annotated[
        str | None, typer.Option(metavar="X", help="By default the largest, or else the one given last.")
    ] = None,
    margin: Annotated[
        float, typer.Option(metavar="POINTS", help="The loss against the baseline that you accept.")
    ] = defaults.DEFAULT_MARGIN,
    by: Annotated[str, typer.Option(metavar="size|speed|memory|order", help="What you prefer.")] = "size",
    max_memory: Annotated[
        str | None, typer.Option(metavar="SIZE", help="Leave out what takes more, such as 12GB.")
    ] = None,
    budget: Annotated[
        str | None, typer.Option(metavar="TIME", help="End within this time, such as 2h.")
    ] = None,
    base_url: options.SwappingUrl = None,
    setups: options.Setups = None,
    llama_server: options.LlamaServer = None,
    server_flags: options.ServerFlags = None,
    context: Annotated[
        int | None,
        typer.Option(
            metavar="N", help="Tokens for a server that bench starts. By default --max-tokens + 4096."
        ),
    ] = None,
    drift_prompts: Annotated[
        int, typer.Option(metavar="N", help="Prompts for the drift of each candidate; 0 for none.")
    ] = defaults.DEFAULT_PICK_DRIFT_PROMPTS,
    name: Annotated[
        str | None,
        typer.Option("--name", metavar="NAME", help="The pick's name. Its runs are then NAME-CANDIDATE."),
    ] = None,
    profile: Annotated[
        Profile | None,
        typer.Option(case_sensitive=False, help="quick, the default. full goes on where that cannot decide."),
    ] = None,
    task: options.Tasks = None,
    limit: options.LimitOrAll = None,
    repeats: options.Repeats = None,
    system: options.System = None,
    thinking: options.ThinkingLevel = None,
    temperature: options.Temperature = None,
    top_p: options.TopP = None,
    top_k: options.TopK = None,
    min_p: options.MinP = None,
    presence_penalty: options.PresencePenalty = None,
    sampling: options.Sampling = None,
    seed: options.Seed = None,
    max_tokens: options.MaxTokens = None,
    keep_loops: options.KeepLoops = False,
    extra_body: options.ExtraBody = None,
    concurrency: options.Concurrency = None,
    timeout: options.Timeout = defaults.DEFAULT_SILENCE_S,
    patience: options.Patience = defaults.DEFAULT_PATIENCE_S,
    hardware: options.Hardware = None,
    training_cutoff: options.TrainingCutoff = None,
    note: options.Note = None,
    suite: options.SuiteName = options.DEFAULT_SUITE,
    results: options.Results = options.DEFAULT_RESULTS,
    as_markdown: options.AsMarkdown = False,
    as_json: options.AsJson = False,
) -> None:
    """Find the smallest or fastest candidate that is as good as the baseline, within a margin.

    It serves GGUF files itself, one at a time. The same command resumes.

    Example: bench pick models/qwen3-8b-*.gguf --margin 2
    """
    started = time.monotonic()
    require_one_format(as_json=as_json, as_markdown=as_markdown)
    from bench import api
    from bench.pick.table import as_markdown as markdown_of
    from bench.store.picks import pick_path

    # The function's arguments bear the options' names.
    arguments = {key: value for key, value in call.params.items() if not key.startswith("as_")}
    try:
        with Meter() as meter:
            found = api.pick(
                arguments.pop("candidates") or (),
                **arguments,
                on_download=meter.on_download,
                on_status=meter.on_status,
                on_step=meter.on_step,
                started=started,
            )
    except KeyboardInterrupt:
        notice("Interrupted. All replies so far are stored, and the same command resumes the pick.")
        raise
    if as_json:
        print_json(found.model_dump(mode="json"))
    elif as_markdown:
        print(markdown_of(found))
    else:
        _print_pick(found)
    notice(f"Stored in {pick_path(results, found.suite, found.name)}. `bench publish` gives it a page.")
    raise typer.Exit(0 if found.complete else 1)


def _print_pick(found: "Pick") -> None:
    from bench.pick.table import TEXT_COLUMNS, legend, table_of

    say()
    print_table(*table_of(found), text_columns=TEXT_COLUMNS)
    say(legend(found), style="dim")
    for note in found.notes:
        say(note, style="yellow")
    say(f"\n{found.summary}", style="bold")
