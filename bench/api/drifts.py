"""`bench drift` as a function."""

from collections.abc import Sequence
from pathlib import Path

from bench.api.arguments import listed
from bench.core.defaults import DEFAULT_SILENCE_S, DEFAULT_SUITE
from bench.core.errors import InputError
from bench.core.settings import checked, choose_settings
from bench.datasets import Progress
from bench.drift.plan import plan_drift
from bench.drift.report import DriftReport, measure_all
from bench.drift.steps import OnStep
from bench.launch.candidates import baseline_among, read_candidates
from bench.launch.serving import Launcher
from bench.suite.loader import load_suite


def drift(
    baseline: str | Path,
    *candidates: str | Path | Sequence[str | Path],
    prompts: int | None = None,
    max_tokens: int | None = None,
    prompt_file: str | Path | None = None,
    task: str | Sequence[str] | None = None,
    greedy: bool = False,
    base_url: str | None = None,
    setups: str | Path | None = None,
    llama_server: str | Path | None = None,
    server_flags: str | Sequence[str] | None = None,
    context: int = 4096,
    system: str | None = None,
    thinking: str | None = None,
    timeout: float = DEFAULT_SILENCE_S,
    suite: str | Path = DEFAULT_SUITE,
    results: str | Path = "results",
    on_download: Progress | None = None,
    on_step: OnStep | None = None,
) -> DriftReport:
    """Measure how far each candidate is from the baseline, as `bench drift` does with these options."""
    typed, given = str(baseline), [name for each in candidates for name in listed(each)]
    found = read_candidates(given, base_url=base_url, setups=setups, flags=server_flags, baseline=typed)
    base = baseline_among(found, typed)
    if base is None:
        raise InputError(f"The baseline {typed} is not one model.", "Name one GGUF file, model or setup.")
    # Naming the baseline again measures it against itself.
    others = [each for each in found if each is not base or any(baseline_among([base], t) for t in given)]
    if not others:
        raise InputError("There is no candidate.", "Name one or more after the baseline, or use --setups.")
    if prompt_file and task:
        raise InputError("--prompt-file replaces the suite's prompts, so --task does nothing.", "Give one.")
    context, chosen = checked("--context", context, 64, 2**24, whole=True), load_suite(suite)
    plan = plan_drift(
        chosen,
        tasks=listed(task),
        prompts=prompts,
        max_tokens=max_tokens,
        prompt_file=Path(prompt_file).expanduser() if prompt_file else None,
        settings=choose_settings(choose_settings(system=system, thinking=thinking), **base.options),
        greedy=greedy,
        silence_s=timeout,
        on_download=on_download,
    )
    launcher = Launcher(found, llama_server)
    return measure_all(
        plan,
        base,
        others,
        launcher,
        results=Path(results),
        suite=chosen.version,
        context=context,
        on_step=on_step,
    )
