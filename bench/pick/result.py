"""From what the procedure found to the record of a pick, with its sentences."""

import re
from collections.abc import Iterator, Sequence
from math import ceil

from bench.core.enums import Profile
from bench.core.errors import some
from bench.launch.serving import context_of
from bench.pick.decision import Marks
from bench.pick.design import Look
from bench.pick.entrant import Entrant
from bench.pick.items import Items
from bench.pick.plan import PickPlan
from bench.pick.preference import time_for_an_answer, too_large
from bench.pick.procedure import Procedure
from bench.store.caveats import Caveat
from bench.store.picks import Entry, Pick, Preference, Standing
from bench.store.records import now

_NOTABLE_SPEED, _NOTABLE_SIZE = 1.05, 0.995
_CONTEXT_STEP = 256
"""llama.cpp rounds a context up to a multiple of this."""


def pick_of(plan: PickPlan, items: Items, found: Procedure) -> Pick:
    reference = found.entry(found.baseline).model_copy(update={"items": found.base.items})
    last = found.order.index(found.chosen) if found.chosen else len(found.order)
    entries = [
        _entry(plan, items, found, each, is_late=place > last) for place, each in enumerate(found.order)
    ]
    chosen = entries[last] if found.chosen else None
    passed_over = [each for each in found.order[:last] if each not in found.skipped]
    info = found.baseline.run.read_info()
    complete = all(found.decide(each).is_final for each in passed_over)
    return Pick(
        name=plan.name,
        suite=plan.runs.suite.version,
        profile=plan.runs.profile,
        date=now(),
        baseline=reference.name,
        margin=plan.margin,
        by=found.by,
        pick=(chosen or reference).name,
        summary=_summary(plan, found.by, reference, entries, chosen),
        notes=[*_notes(plan, items, found, reference, entries), *_unfinished(found, complete=complete)],
        complete=complete,
        planned=items.trial.planned,
        hardware=plan.runs.labels.hardware or (info.hardware if info else None),
        command=plan.command,
        reference=reference,
        candidates=entries,
    )


def _entry(plan: PickPlan, items: Items, found: Procedure, entrant: Entrant, *, is_late: bool) -> Entry:
    entry, decision, trial = found.entry(entrant), found.decide(entrant), items.trial
    entry.verdict = decision.verdict
    if look := decision.look:
        both = found.base, found.marks(entrant)
        entry.loss, entry.items = trial.loss(*both, look), look.items
        entry.failed_items = trial.failed_items(*both, look)
        entry.lost_categories = trial.lost_categories(
            *both, look, {name: list(tasks) for name, tasks in items.weights.items()}
        )
    if entrant in found.skipped:
        entry.verdict, entry.reason = Standing.NOT_NEEDED, found.skipped[entrant]
    elif decision.verdict is not Standing.UNDECIDED:
        pass
    elif entrant.failure:
        entry.verdict, entry.reason = Standing.FAILED, re.sub(r" at \w+://\S+", "", entrant.failure)
    elif is_late:
        entry.verdict, entry.reason = Standing.NOT_NEEDED, "One that is preferred to it is within the margin."
    elif look and decision.is_final:
        entry.more_items, entry.reason = _outlook(plan, items, found.base, found.marks(entrant), look)
    else:
        entry.reason = "The pick ended before its turn did."
    return entry


def _outlook(plan: PickPlan, items: Items, base: Marks, marks: Marks, look: Look) -> tuple[int | None, str]:
    """How many more items would settle an undecided candidate, and where they can be had."""
    if (worth := items.trial.worth_needed(base, marks, look)) is None:
        if items.trial.failed_items(base, marks, look):
            return None, "Its loss may lie on either side of the margin, in part since some items failed."
        return None, "Its loss seems to lie right at the margin, which no number of items can settle."
    enough = items.design.items_for(worth)
    more = max(1, int(float(f"{(enough or look.items * worth / look.worth) - look.items:.2g}")))
    sentence = f"About {more:,} more items would probably settle it"
    if enough and plan.runs.profile is Profile.QUICK and len(items.design.order) > items.trial.planned:
        return more, f"{sentence}: add --profile full, which asks only for as many as it takes."
    if any(task.limit for task in plan.runs.tasks):
        return more, f"{sentence}: raise --limit."
    return more, f"{sentence}, but even profile full has too few. A wider --margin needs fewer."


def _summary(
    plan: PickPlan, by: Preference, reference: Entry, entries: Sequence[Entry], chosen: Entry | None
) -> str:
    margin = plan.margin
    cut = _common_start([reference.name, *(entry.name for entry in entries)])
    base = reference.name[cut:]
    if chosen is None or chosen.loss is None:
        tested = [entry for entry in entries if entry.verdict is not Standing.NOT_NEEDED]
        if plan.max_memory and too_large(reference, plan.max_memory):
            return (
                f"No model both fits --max-memory and is shown to be within {margin:g} points of {base}, "
                "the baseline."
            )
        if not tested:
            return f"Run {base}, the baseline: no candidate has an advantage over it."
        if all(entry.verdict is Standing.WORSE for entry in tested):
            return (
                f"Run {base}, the baseline: each candidate that was tested loses more than {margin:g} points."
            )
        return f"Run {base}, the baseline: no candidate is shown to be within {margin:g} points of it."
    most = ceil(10 * chosen.loss.high) / 10
    quality = f"at most {min(most, margin):g} points worse" if most > 0 else "no worse"
    if not (gains := list(_gains(by, reference, chosen))):
        return f"Run {chosen.name[cut:]}: it is {quality} than {base}."
    words = " and ".join(text for text, _ in gains).replace(" and 0.", " but 0.")
    return f"Run {chosen.name[cut:]}: {words} {gains[-1][1]} {base}, and {quality}."


def _gains(by: Preference, reference: Entry, chosen: Entry) -> Iterator[tuple[str, str]]:
    """Each as its words, and the word that joins it to the baseline's name."""
    if (
        chosen.size_bytes
        and reference.size_bytes
        and chosen.size_bytes < _NOTABLE_SIZE * reference.size_bytes
    ):
        yield f"{1 - chosen.size_bytes / reference.size_bytes:.0%} smaller", "than"
    if by is Preference.MEMORY and chosen.memory and reference.memory:
        share = chosen.memory.decisive_bytes / reference.memory.decisive_bytes
        if share < _NOTABLE_SIZE:
            yield f"{1 - share:.0%} lighter on memory", "than"
    theirs, ours = time_for_an_answer([reference, chosen])
    is_measured = by is Preference.SPEED or (reference.tokens_per_s and chosen.tokens_per_s)
    if is_measured and theirs and ours and not 1 / _NOTABLE_SPEED < theirs / ours < _NOTABLE_SPEED:
        yield f"{theirs / ours:.1f} times as fast", "as"


def _common_start(names: Sequence[str]) -> int:
    """The length of the model's name in front of the quantisations', which the sentence leaves out."""
    stems = {re.sub(r"(?i)(?<=[-.:])(?:UD-)?(?:I?Q|B?FP?)\d\w*$", "", name) for name in names}
    return len(stems.pop()) if len(stems) == 1 and stems.isdisjoint(names) else 0


def _notes(
    plan: PickPlan, items: Items, found: Procedure, reference: Entry, entries: Sequence[Entry]
) -> Iterator[str]:
    for entry in entries:
        if entry.verdict in (Standing.UNDECIDED, Standing.FAILED):
            state = "failed" if entry.verdict is Standing.FAILED else "is undecided"
            yield f"{entry.name} {state}. {entry.reason}"
        for category, loss in entry.lost_categories.items() if entry.verdict is not Standing.WORSE else ():
            yield (
                f"{entry.name} clearly loses in {category}: {loss.difference:.1f} points "
                f"({loss.low:.1f} to {loss.high:.1f})."
            )
        if entry.failed_items:
            yield f"{entry.name}: {entry.failed_items:,} items failed, and count against either verdict."
    if len(items.loaded) < len(plan.runs.suite.tasks):
        yield f"This holds only for {some([*items.loaded], 9)}, and not for the suite's overall score."
    if limit := max(task.limit or 0 for task in plan.runs.tasks):
        yield f"This rests on {Caveat.LIMIT.sentence(limit)}"
    yield from _serving_notes(plan, found)
    if len({entry.context_size for entry in (reference, *entries)} - {None}) > 1:
        yield "The contexts differ, so a long reply may be truncated for one model and not for another."
    yield from _memory_notes(plan, found, reference)
    yield from _doubts(found)


def _serving_notes(plan: PickPlan, found: Procedure) -> Iterator[str]:
    """Stored replies may come from another set-up than this command's."""
    builds = set[str]()
    for entrant in (found.baseline, *found.order):
        info = entrant.run.read_info()
        if not (info and info.server and entrant.candidate.needs_llama_cpp):
            continue
        builds.update(filter(None, [info.server.version]))
        wanted, had = context_of(entrant.candidate, plan.context), info.server.context_size
        if had and not entrant.was_asked and abs(had - wanted) >= _CONTEXT_STEP:
            yield (
                f"The replies and memory of {entrant.name} come from a context of {had:,} tokens, and not "
                f"{wanted:,}. Another --name measures them anew."
            )
    if len(builds) > 1:
        yield f"The replies come from different builds of llama.cpp: {some(sorted(builds))}."


def _memory_notes(plan: PickPlan, found: Procedure, reference: Entry) -> Iterator[str]:
    if plan.max_memory:
        chosen = found.entry(found.chosen) if found.chosen else reference
        if excess := too_large(chosen, plan.max_memory):
            yield f"The baseline does not fit --max-memory. {excess}"
        elif chosen.memory is None:
            yield f"The memory of {chosen.name} could not be measured, so --max-memory is not assured."


def _doubts(found: Procedure) -> Iterator[str]:
    """Signs that the scores behind the pick say little about the models."""
    if found.base.items and not found.base.least.any():
        yield "The baseline got no item right, so no candidate could lose against it. Check its replies."
    for entrant in filter(None, (found.baseline, found.chosen)):
        if scores := entrant.run.best_scores():
            kinds = {kind for task in scores.tasks.values() for kind in task.caveat_kinds}
            if Caveat.UNPINNED in kinds and entrant is found.baseline:
                yield f"The items are {Caveat.UNPINNED.sentence(None)}"
            if Caveat.SECOND_CHANCE in kinds:
                yield f"{entrant.name}: {Caveat.SECOND_CHANCE.sentence(None)}"
            graded = sum(task.graded for task in scores.tasks.values())
            if (cut := sum(task.truncated for task in scores.tasks.values())) > graded / 10:
                yield f"{cut:,} of {graded:,} replies of {entrant.name} were cut, which can hide a loss."


def _unfinished(found: Procedure, *, complete: bool) -> Iterator[str]:
    if not complete:
        cause = "The budget ended first" if found.is_out_of_time else "Not every candidate came to a verdict"
        yield f"{cause}, so a better choice may have been missed. The same command goes on from here."
