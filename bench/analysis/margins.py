"""`compare` with a margin: several runs against the first, as a record and as a table."""

from collections.abc import Iterator, Sequence

from bench.analysis.candidates import Judged, RunFigures, figures_of, joined, judge_quality, judge_speed
from bench.analysis.comparison import Comparison, common_scores, compare_stored, grader_remark
from bench.analysis.figures import UNKNOWN, rate, size, span
from bench.analysis.pairs import common_tasks
from bench.core.defaults import DEFAULT_MARGIN, DEFAULT_SPEED_MARGIN
from bench.core.enums import Profile
from bench.core.errors import InputError, some
from bench.store.picks import Standing
from bench.store.run import Run
from bench.store.scores import Scores, overall_shares

_HEADER = ("run", "verdict", "score", "loss", "95% interval", "tokens/s", "size", "memory", "tokens/item")
TEXT_COLUMNS = 2
LEGEND = "Within means that the whole interval of the loss is under the margin, and worse that it is above."


def against_baseline(
    base: Run,
    others: Sequence[Run],
    profile: Profile | None,
    margin: float | None,
    speed_margin: float | None,
) -> Comparison:
    """With neither margin, scores get the default one, or else speed does."""
    scores, speed = base.best_scores(profile), base.read_speed()
    if not (scores or speed) or (margin and not (scores or speed_margin)):
        base.require_scores(profile)
    if not (margin or speed_margin):
        margin, speed_margin = (DEFAULT_MARGIN, None) if scores else (None, DEFAULT_SPEED_MARGIN)
    if speed_margin and speed is None:
        raise InputError(f"The run {base.name} holds no speed.", "`bench speed` measures it.")
    if foreign := [run for run in others if run.suite != base.suite]:
        raise InputError(
            f"{base.name} is a run of suite {base.suite} and {foreign[0].name} of {foreign[0].suite}: "
            "versions are not comparable.",
            "Run both models on one suite.",
        )
    margin = margin if scores else None
    found = _pair(base, others[0], profile)
    found.margin, found.speed_margin = margin, speed_margin
    tasks = [name for name, task in scores.tasks.items() if task.score is not None] if scores else []
    for theirs in filter(None, (run.best_scores(profile) for run in others)):
        tasks = [task for task in tasks if task in common_tasks(theirs, theirs)]
    context = speed.main.contexts[0].context if speed and speed.main.contexts else None
    found.baseline = figures_of(base, scores, tasks, context)
    found.baseline.notes += _caveats(scores) if scores else []
    for run in others:
        figures = figures_of(run, run.best_scores(profile), tasks, context)
        found.candidates.append(_judge(base, run, figures, found, profile))
    found.conclusion = _conclusion(found)
    if margin and scores and 0 < len(tasks) < len(overall_shares(scores.weights)):
        found.conclusion += (
            f" All runs have a score only for {some(tasks, 9)}, and the table's scores cover no more."
        )
    if len(others) > 1 or not found.tasks:
        found.summary = found.conclusion
    return found


def _pair(base: Run, run: Run, profile: Profile | None) -> Comparison:
    """The first two runs in full, as without a margin."""
    if run.read_speed() is None:
        run.require_scores(profile)
    if (
        base.best_scores(profile)
        and run.best_scores(profile)
        and common_tasks(*common_scores(base, run, profile))
    ):
        return compare_stored(base, run, profile)
    return Comparison(a=base.name, b=run.name, suite=base.suite, profile=None, summary="", overall=None)


def _judge(base: Run, run: Run, figures: RunFigures, of: Comparison, profile: Profile | None) -> Judged:
    found, verdicts = Judged(**vars(figures), verdict=Standing.UNDECIDED), []
    if of.margin:
        verdicts.append(_quality(found, base, run, profile, of.margin))
    if of.speed_margin:
        verdicts.append(judge_speed(found, base.read_speed(), run.read_speed(), of.speed_margin))
        if of.baseline and len({of.baseline.hardware, found.hardware} - {None}) > 1:
            found.notes.append("It ran on other hardware than the baseline.")
    found.verdict = joined(verdicts)
    return found


def _quality(found: Judged, base: Run, run: Run, profile: Profile | None, margin: float) -> Standing:
    both = common_scores(base, run, profile) if run.best_scores(profile) else None
    if both is None or not (tasks := common_tasks(*both)):
        found.notes.append("It has no finished task in common with the baseline.")
        return Standing.UNDECIDED
    ours, theirs = both
    verdict = judge_quality(found, ours, theirs, margin)
    if len(tasks) < len(overall_shares(ours.weights)):
        found.notes.append(f"It is compared on {some(tasks, 9)} only.")
    info = run.read_info()
    if lost := [task for task in (info.left_out if info else ()) if task in ours.tasks]:
        found.notes.append(f"It cannot pass, since its context is too short for {some(lost, 9)}.")
        verdict = joined([verdict, Standing.UNDECIDED])
    if any(ours.tasks[task].n != theirs.tasks[task].n for task in tasks):
        found.notes.append(
            f"Its loss rests on the {found.items:,} items in common, and each score on all of its run."
        )
    found.notes += grader_remark(
        [task for task in tasks if ours.tasks[task].grader != theirs.tasks[task].grader]
    )
    for name, loss in found.lost_categories.items():
        found.notes.append(
            f"It clearly loses in {name}: {loss.difference:.1f} points ({span(loss.low, loss.high)})."
        )
    if ours.stopped_early or theirs.stopped_early:
        found.notes.append("One of the two stopped early, and this interval does not allow for that.")
    found.notes += _caveats(theirs)
    return verdict


def _caveats(scores: Scores) -> list[str]:
    return [] if scores.stopped_early else [f"Caveat. {caveat}" for caveat in scores.caveats]


def _conclusion(found: Comparison) -> str:
    margins = ((found.margin, " points"), (found.speed_margin, "% in speed"))
    limits = [f"{margin:g}{unit}" for margin, unit in margins if margin]
    words = {Standing.WITHIN: "within it", Standing.WORSE: "worse", Standing.UNDECIDED: "undecided"}
    parts = [
        f"{some(names, 9)} {'is' if len(names) == 1 else 'are'} {text}"
        for verdict, text in words.items()
        if (names := [each.name for each in found.candidates if each.verdict is verdict])
    ]
    return f"Against {found.a}, with a margin of {' and '.join(limits)}: {'; '.join(parts)}."


def table_of(found: Comparison) -> tuple[list[str], list[list[str]]]:
    """A header and rows, without the columns in which nothing is known."""
    rows = [_row(each) for each in filter(None, (found.baseline, *found.candidates))]
    kept = [place for place in range(len(_HEADER)) if any(row[place] != UNKNOWN for row in rows)]
    return [_HEADER[place] for place in kept], [[row[place] for place in kept] for row in rows]


def speed_table_of(found: Comparison) -> tuple[list[str], list[list[str]]]:
    rows = [
        [
            each.name,
            loss.figure,
            loss.verdict,
            f"{loss.context:,}",
            f"{loss.difference:z.1f}",
            span(loss.low, loss.high),
        ]
        for each in found.candidates
        for loss in each.speed
    ]
    return ["run", "speed", "verdict", "context", "% slower", "95% interval"], rows


def notes_of(found: Comparison) -> Iterator[str]:
    for each in filter(None, (found.baseline, *found.candidates)):
        yield from (f"{each.name}: {note}" for note in each.notes)


def _row(found: RunFigures) -> list[str]:
    loss = found.loss if isinstance(found, Judged) else None
    return [
        found.name,
        found.verdict if isinstance(found, Judged) else "baseline",
        UNKNOWN if found.score is None else f"{found.score:.1f}",
        f"{loss.difference:z.1f}" if loss else UNKNOWN,
        span(loss.low, loss.high) if loss else UNKNOWN,
        rate(found.tokens_per_s),
        size(found.size_bytes),
        found.memory.shown if found.memory else UNKNOWN,
        UNKNOWN if found.tokens_per_item is None else f"{found.tokens_per_item:,.0f}",
    ]
