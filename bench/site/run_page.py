"""What a run's page says beyond its scores: breakdowns, tokens, set-up and the commands to repeat it."""

import json
import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from bench.analysis.advice import STYLES
from bench.analysis.scores import score_of
from bench.core.chat import SAMPLING
from bench.core.enums import Outcome
from bench.server.info import ServerInfo
from bench.site.board import Board, Entry
from bench.site.results import PublicRun
from bench.site.text import count, natural
from bench.store.records import RunInfo
from bench.store.scores import ItemVerdict, Score, Scores
from bench.store.speed_records import Measurement
from bench.suite.model import Suite, TaskSpec

_MAX_GROUPS = 40
"""More labels than this are no breakdown."""
_SMALL_GROUP = 100
_RIGHT = [ItemVerdict(id=str(number), outcome=Outcome.CORRECT) for number in range(_SMALL_GROUP)]
_WRONG = [ItemVerdict(id=str(number), outcome=Outcome.WRONG) for number in range(_SMALL_GROUP)]
_SAMPLING = dict(zip(SAMPLING, ("Temperature", "Top-p", "Top-k", "Min-p", "Presence penalty"), strict=True))
_LINE_LENGTH = 100
_LEVELS = {"easy": 1, "medium": 2, "hard": 3}


class Group(NamedTuple):
    label: str
    n: int
    estimate: Score | None


@dataclass(frozen=True)
class Tokens:
    title: str
    items: int
    prompt: int
    output: int
    seconds: float


@dataclass(frozen=True)
class Report:
    """One profile of a run."""

    entry: Entry
    ranked_runs: int
    rival: Entry | None
    breakdowns: list[tuple[str, str, list[Group]]]
    """The task's title, the kind of label, and the groups."""
    cutoffs: list[tuple[str, list[Group]]]
    """For each task with dated items, its title and both sides of the cutoff; none if that is unknown."""
    tokens: list[Tokens]


def make_report(suite: Suite, board: Board, entry: Entry) -> Report:
    scores, info = entry.scores, entry.run.info
    scored = [
        (spec.title or spec.name, spec, scores.verdicts[spec.name])
        for spec in suite.tasks
        if (task := scores.tasks.get(spec.name)) and task.score is not None
    ]
    return Report(
        entry,
        len(board.ranked),
        next((other for other in board.entries if other is not entry), None),
        [
            (title, kind, groups)
            for title, spec, verdicts in scored
            for kind, groups in _breakdowns(spec, verdicts)
        ],
        [
            (title, _by_cutoff(verdicts, info.training_cutoff if info else None))
            for title, _, verdicts in scored
            if all("month" in verdict.groups for verdict in verdicts)
        ],
        _tokens(suite, scores),
    )


def _group(label: str, verdicts: Sequence[ItemVerdict]) -> Group:
    """`verdicts` hold no failed item."""
    items, right = len(verdicts), [verdict.outcome for verdict in verdicts].count(Outcome.CORRECT)
    named = [verdict.cluster or verdict.id for verdict in verdicts]
    common = items <= _SMALL_GROUP and len(set(named)) == len(named)
    return Group(
        label,
        len({verdict.id for verdict in verdicts}),
        _share(right, items) if common else score_of(verdicts),
    )


@cache
def _share(right: int, items: int) -> Score | None:
    """The score of independent items. Thousands of small groups have the same two counts."""
    return score_of(_RIGHT[:right] + _WRONG[right:items])


def _breakdowns(spec: TaskSpec, verdicts: Sequence[ItemVerdict]) -> Iterator[tuple[str, list[Group]]]:
    if spec.private and spec.file:
        return  # The labels of one's own private items are as private as their questions.
    kinds: dict[str, dict[str, list[ItemVerdict]]] = defaultdict(lambda: defaultdict(list))
    for verdict in verdicts:
        for kind, label in verdict.groups.items():
            kinds[kind][label].append(verdict)
    for kind, members in kinds.items():
        if kind != "month" and 1 < len(members) <= _MAX_GROUPS:
            labels = sorted(members, key=lambda label: (_LEVELS.get(label.lower(), 0), natural(label)))
            yield kind, [_group(label, members[label]) for label in labels]


def _by_cutoff(verdicts: Sequence[ItemVerdict], cutoff: str | None) -> list[Group]:
    if cutoff is None:
        return []
    return [
        _group(f"Up to and including {cutoff}", [one for one in verdicts if one.groups["month"] <= cutoff]),
        _group(f"After {cutoff}", [one for one in verdicts if one.groups["month"] > cutoff]),
    ]


def _tokens(suite: Suite, scores: Scores) -> list[Tokens]:
    rows = [
        Tokens(spec.title or spec.name, items, task.prompt_tokens, task.completion_tokens, task.seconds)
        for spec in suite.tasks
        if (task := scores.tasks.get(spec.name)) and task.completion_tokens
        if (items := task.n - task.pending)
    ]
    total = Tokens(
        "All tasks",
        sum(row.items for row in rows),
        sum(row.prompt for row in rows),
        sum(row.output for row in rows),
        sum(row.seconds for row in rows),
    )
    return [*rows, total] if rows else []


def software(server: ServerInfo) -> str:
    return " ".join(filter(None, (server.software, server.version)))


def _server_sampling(server: ServerInfo) -> str:
    told = ", ".join(f"{name} {value:g}" for name, value in (server.sampling or {}).items())
    return f"the server's own ({told})" if told else "the server's own"


def set_up(run: PublicRun) -> list[tuple[str, object]]:
    """Names and values. The page leaves out those with an empty value."""
    server, info = run.server, run.info
    facts: list[tuple[str, object]] = [
        ("Model", run.model),
        ("Model file", server.model_file),
        ("Quantisation", server.quantisation),
        ("Hardware", (info and info.hardware) or run.hardware or "not named"),
        ("Server", software(server)),
        ("Context size", server.context_size and f"{count(server.context_size)} tokens"),
        ("Slots", server.slots),
    ]
    if info is None:
        return facts
    if settings := info.settings:
        facts += [
            ("Sampling", settings.temperature is None and _server_sampling(server)),
            *(
                (label, f"{value:g}")
                for name, label in _SAMPLING.items()
                if (value := getattr(settings, name)) is not None
            ),
            ("Seed", "none" if settings.seed is None else str(settings.seed)),
            ("Thinking", settings.thinking),
            ("System text", settings.system),
            (
                "System role",
                info.system_in_user and "not in the template, so its text went into the user's message",
            ),
            ("Exact loops", "cut" if settings.cut_loops else "left to run"),
            ("Output limit", f"{count(settings.max_tokens)} tokens"),
            ("Extra fields", settings.extra_body and json.dumps(settings.extra_body, ensure_ascii=False)),
        ]
    graders = {f"{name} {value}" for versions in info.graders.values() for name, value in versions.items()}
    harness = info.environment
    return [
        *facts,
        ("Rejected fields", ", ".join(info.dropped_fields)),
        (
            "Thinking arrives",
            ", ".join(
                f"{STYLES[style]} ({source})" for source, style in info.thinking.items() if style in STYLES
            ),
        ),
        ("Requests at once", info.concurrency),
        ("Imported replies", ", ".join(f"{task} ({origin})" for task, origin in info.imported.items())),
        ("Training cutoff", info.training_cutoff or "cutoff not published"),
        ("Harness", f"bench {harness.bench}, Python {harness.python}, {harness.platform}, {harness.runtime}"),
        ("Base image", harness.base_image),
        ("Graders", ", ".join(sorted(graders))),
        ("Suite fingerprint", info.fingerprint),
    ]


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
                sampling="server" if settings.temperature is None else None,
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
    lines = []
    for scores in run.scores.values():
        lines += list(_scoring_commands(suite, suite_argument, run.info, scores)) if run.info else []
    for timing in run.speed.routes.values() if run.speed else ():
        lines.append(_speed_command(run, suite_argument, timing))
    return "\n".join(dict.fromkeys(lines))
