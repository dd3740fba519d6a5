"""`bench pick` as a function."""

import json
import shlex
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from bench.api.arguments import concurrency_of, listed, margin_of, profile_of
from bench.api.runs import plan_tasks
from bench.core import defaults
from bench.core.durations import parse_duration
from bench.core.enums import Profile
from bench.core.errors import InputError
from bench.core.settings import SettingOptions, checked, choose_settings, one_of
from bench.core.sizes import parse_size
from bench.datasets import Progress
from bench.drift.plan import MOST_PROMPTS, plan_drift
from bench.drift.steps import OnStep
from bench.launch.candidates import Candidate, baseline_among, read_candidates
from bench.launch.privacy import public_words
from bench.launch.setups import LEAST_CONTEXT, MOST_CONTEXT, flags_of
from bench.pick.entrant import Entrant
from bench.pick.plan import PickPlan
from bench.pick.run import check_entrants, choose_baseline, run_pick
from bench.runner.plan import Labels, Plan
from bench.runner.progress import Status
from bench.runner.resume import keeping_loops_as_begun
from bench.site.privacy import public_body
from bench.store.picks import Pick, Preference
from bench.store.run import Run, run_name
from bench.suite.loader import load_suite

_ROOM_FOR_PROMPTS = 4096
_ENDING_S = 1.0
"""What a budget keeps back for stopping the last server."""


def pick(
    *candidates: str | Path | Sequence[str | Path],
    baseline: str | Path | None = None,
    margin: float = defaults.DEFAULT_MARGIN,
    by: str = "size",
    max_memory: str | int | None = None,
    budget: str | float | None = None,
    base_url: str | None = None,
    setups: str | Path | None = None,
    llama_server: str | Path | None = None,
    server_flags: str | Sequence[str] | None = None,
    context: int | None = None,
    drift_prompts: int = defaults.DEFAULT_PICK_DRIFT_PROMPTS,
    name: str | None = None,
    profile: str | None = None,
    task: str | Sequence[str] | None = None,
    limit: int | str | None = None,
    repeats: int | None = None,
    concurrency: int | None = None,
    timeout: float = defaults.DEFAULT_SILENCE_S,
    patience: float = defaults.DEFAULT_PATIENCE_S,
    hardware: str | None = None,
    training_cutoff: str | None = None,
    note: str | None = None,
    suite: str | Path = defaults.DEFAULT_SUITE,
    results: str | Path = "results",
    on_download: Progress | None = None,
    on_status: Callable[[Status], None] | None = None,
    on_step: OnStep | None = None,
    started: float | None = None,
    **options: Unpack[SettingOptions],
) -> Pick:
    """Choose among quantisations or settings, as `bench pick` does with the options of these names."""
    seconds = None if budget is None else parse_duration("--budget", budget)
    margin, chosen, settings = margin_of("--margin", margin), load_suite(suite), choose_settings(**options)
    typed = None if baseline is None else str(baseline)
    given = [each for some in candidates for each in listed(some)]
    found = read_candidates(given, base_url=base_url, setups=setups, flags=server_flags, baseline=typed)
    if len(found) < 2:
        raise InputError(
            f"A pick needs two models or more, and there {'is one' if found else 'are none'}.",
            "Name GGUF files, or models with --base-url, or a file with --setups.",
        )
    prefix = "" if name is None else f"{run_name('', name)}-"
    entrants = []
    for each in found:
        run = Run(Path(results), chosen.version, run_name(prefix + run_name(each.name, None), None))
        entrants.append(
            Entrant(each, run, keeping_loops_as_begun(run, choose_settings(settings, **each.options)))
        )
    runs = Plan(
        run=entrants[0].run,
        model="",
        addresses=[],
        suite=chosen,
        tasks=plan_tasks(chosen, {}, listed(task), limit, repeats),
        profile=profile_of(profile) or Profile.QUICK,
        labels=Labels(hardware, training_cutoff, note),
        concurrency=concurrency_of(concurrency),
        deadline=seconds and (started or time.monotonic()) + seconds - _ENDING_S,
        silence_s=checked("--timeout", timeout, 0.1),
        patience_s=checked("--patience", patience, 0),
    )
    longest = max(entrant.settings.max_tokens for entrant in entrants) + _ROOM_FOR_PROMPTS
    needed = min(max(longest, *(each.spec.length or 0 for each in runs.tasks)), MOST_CONTEXT)
    plan = PickPlan(
        name="",
        runs=runs,
        margin=margin,
        by=one_of("--by", by, Preference),
        max_memory=None if max_memory is None else parse_size("--max-memory", max_memory),
        context=checked(
            "--context", needed if context is None else context, LEAST_CONTEXT, MOST_CONTEXT, whole=True
        ),
        drift=None,
        command="",
        on_download=on_download,
        on_status=on_status,
        on_step=on_step,
    )
    drift_prompts = checked("--drift-prompts", drift_prompts, 0, MOST_PROMPTS, whole=True)
    named = typed and baseline_among(found, typed)
    if typed is not None and not named:
        raise InputError(f"The baseline {typed} is not one model.", "Name one GGUF file, model or setup.")
    check_entrants(plan, entrants)
    base = entrants[found.index(named)] if named else choose_baseline(entrants)
    # Code needs gigabytes of data, and long texts would take minutes each.
    tasks = [each.spec.name for each in runs.tasks if each.spec.kind != "code" and not each.spec.length]
    if drift_prompts and tasks:
        drift = plan_drift(
            chosen, tasks=tasks, prompts=drift_prompts, settings=base.settings, on_download=on_download
        )
        plan = replace(plan, drift=replace(drift, only_exact=True, silence_s=runs.silence_s))
    shown = {
        "baseline": base.name,
        "margin": f"{margin:g}",
        "by": None if plan.by is Preference.SIZE else plan.by,
        "max_memory": max_memory,
        "base_url": base_url and "URL",
        "setups": setups and Path(setups).name,
        "server_flags": server_flags and shlex.join(public_words(flags_of(server_flags))),
        "context": context,
        "suite": None if chosen.version == defaults.DEFAULT_SUITE else Path(suite).name,
        "profile": profile,
        "task": ",".join(listed(task)) or None,
        "limit": limit,
        "repeats": repeats,
        **options,
        "extra_body": json.dumps(public_body(settings.extra_body)) if settings.extra_body else None,
    }
    plan = replace(plan, name=name or base.run.name, command=_command(found, shown))
    return run_pick(plan, base, [each for each in entrants if each is not base], llama_server)


def _command(candidates: Sequence[Candidate], options: Mapping[str, Any]) -> str:
    """The command that repeats the pick, without folders, hosts or keys."""
    words = [each.file.parts[0].name if each.file and not each.folder else each.name for each in candidates]
    for option, value in options.items():
        if value is not None and value is not False:
            text = Path(value).name if option == "system" and value.startswith("@") else None
            text = f"@{text.lstrip('@')}" if text else str(value)
            words += [f"--{option.replace('_', '-')}", *([] if value is True else [text])]
    return shlex.join(["bench", "pick", *words])
