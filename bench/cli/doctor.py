from typing import Annotated

import typer

from bench.cli import options
from bench.cli.output import print_json, say
from bench.core.enums import Profile

_STYLES = {"warning": "yellow", "failed": "red", "skipped": "dim"}


def command(
    model: Annotated[
        str | None,
        typer.Option(
            "--model", "-m", metavar="MODEL", help="The model's name. By default the server's only one."
        ),
    ] = None,
    base_url: options.BaseUrl = None,
    task: options.Tasks = None,
    profile: options.ProfileName = Profile.QUICK,
    max_tokens: Annotated[
        int, typer.Option(min=1, metavar="N", help="The output tokens that the context should have room for.")
    ] = 16384,
    system: options.System = None,
    thinking: options.ThinkingLevel = None,
    temperature: options.Temperature = None,
    top_p: options.TopP = None,
    top_k: options.TopK = None,
    min_p: options.MinP = None,
    presence_penalty: options.PresencePenalty = None,
    sampling: options.Sampling = None,
    seed: options.Seed = None,
    extra_body: options.ExtraBody = None,
    suite: options.SuiteName = options.DEFAULT_SUITE,
    results: options.Results = options.DEFAULT_RESULTS,
    as_json: options.AsJson = False,
) -> None:
    """Check server, model, data, sandbox and disk before a run.

    It takes under a minute, and says how to mend what is wrong. With --suite tools it also tries tool
    calls, for up to two minutes more.

    Example: bench doctor --model qwen3-8b --base-url localhost:8080
    """
    from bench.core.settings import choose_settings
    from bench.doctor.examination import Examination, examine
    from bench.doctor.findings import Status
    from bench.server.address import parse_address
    from bench.suite.loader import choose_tasks, load_suite

    if base_url is not None:
        parse_address(base_url)  # A URL that cannot be read is bad usage, not a finding.
    chosen = load_suite(suite)
    settings = choose_settings(
        system=system,
        thinking=thinking,
        temperature=temperature,
        top_p=top_p,
        top_k=top_k,
        min_p=min_p,
        presence_penalty=presence_penalty,
        sampling=sampling,
        seed=seed,
        max_tokens=max_tokens,
        extra_body=extra_body,
    )
    findings = examine(
        Examination(base_url, model, chosen, choose_tasks(chosen, task), profile, settings, results)
    )
    passed = all(finding.status is not Status.FAILED for finding in findings)
    if as_json:
        print_json({"format": 1, "ok": passed, "checks": [finding._asdict() for finding in findings]})
    else:
        for finding in findings:
            say(f"{finding.status:8} {finding.check:9} {finding.text}", style=_STYLES.get(finding.status))
            if finding.remedy:
                say(f"{'':18} {finding.remedy}")
    if not passed:
        raise typer.Exit(1)
