import json
import math
import shlex
import sys
from itertools import pairwise
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bench.cli import options
from bench.cli.output import notice, print_error, say
from bench.cli.progress import Meter
from bench.cli.scores_view import report
from bench.core.enums import Profile
from bench.core.errors import InputError

if TYPE_CHECKING:
    from bench.runner.plan import Plan
    from bench.runner.run import Finished
    from bench.store.run import Run


def _finite(number: float | None) -> float | None:
    if number is not None and not math.isfinite(number):
        raise typer.BadParameter("give a finite number.")
    return number


def command(
    model: options.Model,
    base_url: Annotated[
        list[str] | None,
        typer.Option(
            metavar="URL", help=f"{options.BASE_URL_HELP} Repeat it to spread the run over replicas."
        ),
    ] = None,
    profile: options.ProfileName = Profile.QUICK,
    task: options.Tasks = None,
    limit: options.Limit = None,
    name: options.Name = None,
    concurrency: Annotated[
        int | None,
        typer.Option(
            min=1, max=1024, metavar="N", help="Requests at once for each server. By default its slots, or 4."
        ),
    ] = None,
    max_tokens: Annotated[
        int, typer.Option(min=1, metavar="N", help="The most output tokens for a reply.")
    ] = 16384,
    temperature: Annotated[float, typer.Option(min=0, metavar="X", callback=_finite)] = 0.0,
    seed: Annotated[int, typer.Option(min=0, max=2**31 - 1, metavar="N")] = 1234,
    extra_body: options.ExtraBody = None,
    against: Annotated[
        str | None, typer.Option(metavar="NAME", help="Stop once the difference to this run is established.")
    ] = None,
    redo_truncated: Annotated[
        bool,
        typer.Option("--redo-truncated", help="Ask again for replies that a lower token limit truncated."),
    ] = False,
    timeout: Annotated[
        float,
        typer.Option(min=0.1, metavar="SECONDS", callback=_finite, help="The silence that ends a request."),
    ] = 300,
    patience: Annotated[
        float,
        typer.Option(min=0, metavar="SECONDS", callback=_finite, help="The wait for a server that is down."),
    ] = 120,
    hardware: options.Hardware = None,
    training_cutoff: options.TrainingCutoff = None,
    note: options.Note = None,
    suite: options.SuiteName = options.DEFAULT_SUITE,
    results: options.Results = options.DEFAULT_RESULTS,
    as_json: options.AsJson = False,
) -> None:
    """Score a model. The same command resumes an interrupted run.

    Example: bench run --model qwen3-8b --base-url localhost:8080
    """
    from bench.core.chat import Settings
    from bench.runner.plan import Labels, Plan
    from bench.runner.run import run
    from bench.server.discovery import resolve_addresses
    from bench.store.run import Run, find_run, run_name
    from bench.suite.loader import choose_tasks, load_suite

    chosen = load_suite(suite)
    body = options.parse_extra_body(extra_body)
    if "seed" in body:
        raise InputError("--extra-body cannot set `seed`.", "Use --seed.")
    plan = Plan(
        folder=Run(results, chosen.version, run_name(model, name)),
        model=model,
        suite=chosen,
        tasks=choose_tasks(chosen, task),
        profile=profile,
        limit=limit,
        settings=Settings(temperature=temperature, seed=seed, max_tokens=max_tokens, extra_body=body),
        labels=Labels(hardware, training_cutoff, note),
        concurrency=concurrency,
        against=find_run(results, against, prefer=chosen.version) if against else None,
        redo_truncated=redo_truncated,
        silence_s=timeout,
        patience_s=patience,
        addresses=resolve_addresses(base_url or []),
    )
    try:
        with Meter() as meter:
            finished = run(plan, on_download=meter.on_download, on_status=meter.on_status)
    except KeyboardInterrupt:
        notice(f"Interrupted. {_how_to_resume(plan)}")
        raise
    _report(finished, plan.against, as_json=as_json)
    if finished.error:
        print_error(finished.error)
    if finished.error or not finished.done:
        notice(_how_to_resume(plan))
        raise typer.Exit(finished.error.status if finished.error else 1)


def _report(finished: "Finished", against: "Run | None", *, as_json: bool) -> None:
    more: dict[str, Any] = {}
    if against and finished.done:
        from bench.runner.early_stop import outcome

        more["against"] = outcome(finished.scores, against.require_scores(finished.scores.profile))
    report(finished.scores, finished.info, as_json=as_json, more=more)
    if more:
        (notice if as_json else say)(more["against"])


def _how_to_resume(plan: "Plan") -> str:
    from bench.store.identity import recordable

    shown = {"--base-url": iter([address.url for address in plan.addresses])}
    shown["--extra-body"] = iter([json.dumps(recordable(plan.settings).extra_body)])
    words = [
        part for word in sys.argv[1:] for part in (word.split("=", 1) if word.startswith("--") else [word])
    ]
    # These two can hold credentials, and this line ends up in logs.
    safe = [next(shown[before], "…") if before in shown else word for before, word in pairwise(["", *words])]
    return f"All replies so far are stored. The same command resumes the run:\n  bench {shlex.join(safe)}"
