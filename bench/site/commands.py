"""The shell lines that repeat a run."""

import json
import shlex
from collections.abc import Iterator

from bench.core.chat import SAMPLING
from bench.site.results import PublicRun
from bench.store.records import RunInfo
from bench.store.scores import Scores
from bench.store.speed_records import Measurement
from bench.suite.model import Suite

_LINE_LENGTH = 100


def _command(*words: str, **options: object) -> str:
    """An option that is None is left out, and a list repeats its option."""
    lines = [shlex.join(["bench", *words])]
    for name, given in options.items():
        for value in given if isinstance(given, list) else [given] * (given is not None):
            text = json.dumps(value, ensure_ascii=False) if isinstance(value, dict) else str(value)
            option = f" --{name.replace('_', '-')} {shlex.quote(text)}"
            if len(lines[-1] + option) > _LINE_LENGTH:
                lines.append(" ")
            lines[-1] += option
    return " \\\n".join(lines)


def _scoring_commands(suite: Suite, argument: str, info: RunInfo, scores: Scores) -> Iterator[str]:
    by_size: dict[tuple[int | None, int], list[str]] = {}
    for name, task in scores.tasks.items():
        if name in info.imported:
            yield _command("import", "FILE", task=name, name=scores.name, suite=argument)
        else:
            by_size.setdefault((task.limit, task.repeats), []).append(name)
    for (limit, repeats), tasks in by_size.items():
        if settings := info.settings:
            yield _command(
                "run",
                *([] if settings.cut_loops else ["--keep-loops"]),
                model=info.model,
                name=scores.name,
                suite=argument,
                profile=scores.profile,
                task=tasks if len(tasks) < len(suite.tasks) else None,
                limit=limit,
                repeats=repeats if repeats > 1 else None,
                sampling="server" if settings.server_samples else None,
                **{
                    name: f"{value:.15g}"
                    for name in SAMPLING
                    if (value := getattr(settings, name)) is not None
                },
                seed="none" if settings.seed is None else settings.seed,
                thinking=settings.thinking,
                system=settings.system,
                max_tokens=settings.max_tokens,
                concurrency=info.concurrency,
                extra_body=settings.extra_body or None,
                training_cutoff=info.training_cutoff,
            )


def _speed_command(run: PublicRun, argument: str, timing: Measurement) -> str:
    contexts = {row.context for row in timing.contexts}
    contexts |= {failure.context for failure in timing.failed if not failure.concurrency}
    return _command(
        "speed",
        model=run.model,
        alias=timing.model if timing.model != run.model else None,
        name=run.name,
        suite=argument,
        route=timing.route,
        context=sorted(contexts),
        repetitions=max((row.repetitions for row in timing.contexts), default=None),
        concurrency=",".join(str(level.concurrency) for level in timing.load) or None,
        max_tokens=timing.output_tokens,
        temperature=f"{timing.temperature:.15g}",
        extra_body=timing.extra_body or None,
    )


def commands(suite: Suite, suite_argument: str, run: PublicRun) -> str:
    """The shell lines that repeat `run`, but for the server's address."""
    launch = run.info.launch if run.info else None
    lines = [f"# The server was started as: {' '.join(launch.shown.split())}"] if launch else []
    for scores in run.scores.values():
        lines += list(_scoring_commands(suite, suite_argument, run.info, scores)) if run.info else []
    for timing in run.speed.routes.values() if run.speed else ():
        lines.append(_speed_command(run, suite_argument, timing))
    return "\n".join(dict.fromkeys(lines))
