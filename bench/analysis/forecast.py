"""How long a profile would take on a server, going by a run's replies or by its measured speed."""

from collections.abc import Mapping, Sequence

from bench.core.durations import duration
from bench.core.enums import Profile
from bench.store.records import RunInfo
from bench.store.scores import Scores
from bench.store.speed_records import Measurement
from bench.suite.lengths import PER_TEXT
from bench.suite.model import Suite, TaskSpec
from bench.tasks.prepared import load_tasks

_PRIOR_REPLIES = 1
"""How many replies the suite's rough length of a task counts for."""
_READING_COST = 0.5
"""Of a token in a long text, against one of a reply. It is set high, since such replies are short."""


def per_reply(
    specs: Sequence[TaskSpec], spent: Mapping[str, tuple[float, int]], *, in_tokens: bool = False
) -> dict[str, float]:
    """What one more reply of each task will cost, given by task what how many replies have cost.

    A task with few replies borrows from the others, by the rough length of its replies. Unless the cost is
    `in_tokens` of output, a share of the reading of a long text counts too.
    """
    sizes = {
        spec.name: spec.reply_tokens + (0 if in_tokens else _READING_COST * (spec.length or 0) / PER_TEXT)
        for spec in specs
    }
    rough = sum(spent[name][1] * size for name, size in sizes.items() if name in spent)
    per_token = sum(cost for cost, _ in spent.values()) / rough if rough else 0
    costs = {}
    for spec in specs:
        cost, count = spent.get(spec.name, (0, 0))
        costs[spec.name] = (cost + _PRIOR_REPLIES * per_token * sizes[spec.name]) / (count + _PRIOR_REPLIES)
    return costs


def at_once(spec: TaskSpec, concurrency: int, info: RunInfo | None) -> int:
    """How many of the task's requests are under way together. Open long texts must fit a server's context."""
    context = info.server.context_size if info and info.server else None
    if not (info and context and spec.length):
        return concurrency
    return min(concurrency, max(1, context // spec.length) * max(1, len(info.base_urls)))


def after_run(suite: Suite, scores: Scores, concurrency: int, info: RunInfo | None = None) -> str | None:
    """A sentence on both profiles. None if the replies tell no time, or profile full is done."""
    kept = tuple(spec for spec in suite.tasks if not (info and spec.name in info.left_out))
    suite = suite.model_copy(update={"tasks": kept})
    spent = {name: (task.seconds, task.graded) for name, task in scores.tasks.items() if task.seconds}
    sizes, count = _sizes(suite, scores), sum(count for _, count in spent.values())
    if not spent or all(spent.get(name, (0, 0))[1] >= size for name, size in sizes[Profile.FULL].items()):
        return None
    # A trial with fewer items than slots did not wait in the server's queue as a whole run would.
    most, each = min(concurrency, count), per_reply(suite.tasks, spent)
    seconds = {spec.name: each[spec.name] / at_once(spec, most, info) for spec in suite.tasks}
    return f"Going by {count:,} replies, {most} at once, {_times(sizes, seconds)}."


def after_speed(suite: Suite, measurement: Measurement, scores: Scores | None) -> str | None:
    """A sentence on both profiles. None if no generation speed could be measured."""
    rows = [row for row in measurement.contexts if row.generation_tokens_per_s]
    if not rows:
        return None
    tasks = scores.tasks.items() if scores else ()
    spent = {name: (task.completion_tokens, task.graded) for name, task in tasks if task.completion_tokens}
    tokens = (
        per_reply(suite.tasks, spent, in_tokens=True)
        if spent
        else {spec.name: spec.reply_tokens for spec in suite.tasks}
    )
    seconds = {}
    for spec in suite.tasks:
        length = spec.prompt_tokens + tokens[spec.name] / 2
        row = min(rows, key=lambda row: abs(row.context - length))
        assert row.generation_tokens_per_s
        reading = row.ttft_s.median * spec.prompt_tokens / row.prompt_tokens
        reading /= PER_TEXT if spec.length else 1
        seconds[spec.name] = reading + tokens[spec.name] / row.generation_tokens_per_s.median
    how, first = "one request at a time", rows[0]
    if level := max(measurement.load, key=lambda level: level.total_tokens_per_s.median, default=None):
        assert first.generation_tokens_per_s
        # Both rates count the time to the first token.
        output = measurement.output_tokens
        alone = output / (first.ttft_s.median + output / first.generation_tokens_per_s.median)
        if (gain := min(level.total_tokens_per_s.median / alone, level.concurrency)) > 1:
            seconds = {name: each / gain for name, each in seconds.items()}
            how = f"{level.concurrency} requests at once"
    lengths = (
        ""
        if spent
        else " That assumes replies of a usual length: a model that thinks takes several times as long."
    )
    return f"At this speed, with {how}, {_times(_sizes(suite, scores), seconds)}.{lengths}"


def _sizes(suite: Suite, scores: Scores | None) -> dict[Profile, dict[str, int]]:
    """The items of each task. No data is downloaded for it, so a task of unknown size counts as in quick."""
    full = {}
    for spec in suite.tasks:
        if scores and spec.name in scores.tasks:
            full[spec.name] = scores.tasks[spec.name].total
        elif spec.full_n or spec.sources:
            full[spec.name] = spec.full_n or spec.quick_n or 0
        else:
            full[spec.name] = load_tasks(suite, [spec])[0].total
    quick = {spec.name: min(spec.quick_n or full[spec.name], full[spec.name]) for spec in suite.tasks}
    return {Profile.QUICK: quick, Profile.FULL: full}


def _times(sizes: Mapping[Profile, Mapping[str, int]], seconds: Mapping[str, float]) -> str:
    quick, full = (
        duration(max(1, sum(size * seconds[name] for name, size in sizes[profile].items())))
        for profile in Profile
    )
    return f"profile quick takes about {quick} on this server, and profile full about {full}"
