"""A pick from end to end. All that can be refused is refused before a server starts."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bench.core.errors import InputError
from bench.launch.serving import Launcher, context_of
from bench.pick.entrant import Entrant
from bench.pick.items import Items
from bench.pick.plan import PickPlan
from bench.pick.procedure import Procedure
from bench.pick.result import pick_of
from bench.runner.regrade import regrade
from bench.server.errors import UnavailableError
from bench.store.picks import Pick, pick_path
from bench.store.run import write_record
from bench.tasks.prepared import load_tasks
from bench.tasks.registry import guarded

log = logging.getLogger("bench")

_USUAL_FLIPS = (0.1, 0.2)
"""The shares of verdicts that differ between real quantisations of one model."""


def check_entrants(plan: PickPlan, entrants: Sequence[Entrant]) -> None:
    try:
        for entrant in entrants:
            entrant.check(plan.runs.suite)
    except UnavailableError as error:
        raise InputError(error.cause, error.remedy) from None


def choose_baseline(entrants: Sequence[Entrant]) -> Entrant:
    """The largest. Among equals, or if a size is unknown, the one that is given last."""
    has_sizes = all(entrant.size_bytes for entrant in entrants)
    found = max(reversed(entrants), key=lambda entrant: (entrant.size_bytes or 0) * has_sizes)
    is_largest = has_sizes and [entrant.size_bytes for entrant in entrants].count(found.size_bytes) == 1
    why = "the largest" if is_largest else "given last"
    log.info("The baseline is %s, since it is %s. --baseline names another.", found.name, why)
    return found


def run_pick(
    plan: PickPlan, baseline: Entrant, others: Sequence[Entrant], llama_server: str | Path | None
) -> Pick:
    entrants = [baseline, *others]
    plan = _within_contexts(plan, entrants)
    loaded = load_tasks(plan.runs.suite, [task.spec for task in plan.runs.tasks], plan.on_download)
    for each in loaded:
        with guarded(each.spec):
            each.task.check()
    items = Items(plan.runs, loaded, plan.margin, len(others))
    launcher = Launcher([entrant.candidate for entrant in entrants], llama_server)
    for entrant in entrants:
        _renew_verdicts(plan, items, entrant)
    _tell_power(plan, items)
    procedure = Procedure(plan, items, launcher, baseline, others)
    procedure.work()
    pick = pick_of(plan, items, procedure)
    write_record(pick_path(baseline.run.results, pick.suite, pick.name), pick)
    return pick


def _within_contexts(plan: PickPlan, entrants: Sequence[Entrant]) -> PickPlan:
    """All must answer the same items, so a length of the suite `context` has to fit every one of them."""
    contexts = [
        entrant.told.context_size
        if entrant.candidate.base_url
        else context_of(entrant.candidate, plan.context)
        for entrant in entrants
    ]
    least = min(filter(None, contexts), default=None)
    fitting = [task for task in plan.runs.tasks if not least or (task.spec.length or 0) <= least]
    if not fitting:
        raise InputError(f"No task fits a context of {least:,} tokens.", "Raise --context, or the server's.")
    if len(fitting) < len(plan.runs.tasks):
        log.info("Lengths past the smallest context, of %s tokens, are left out.", f"{least:,}")
    return replace(plan, runs=replace(plan.runs, tasks=fitting))


def _renew_verdicts(plan: PickPlan, items: Items, entrant: Entrant) -> None:
    """Runs that different graders have judged must not be paired."""
    if entrant.run.tasks_with_replies() and any(
        (task.data, task.grader) != (items.loaded[name].data, items.loaded[name].grader)
        for scores in entrant.run.all_scores().values()
        for name, task in scores.tasks.items()
        if name in items.loaded
    ):
        log.info("Grading the stored replies of %s again, since items or graders have changed.", entrant.name)
        regrade(entrant.run, plan.runs.suite, on_download=plan.on_download)


def _tell_power(plan: PickPlan, items: Items) -> None:
    few, many = map(items.trial.showable_margin, _USUAL_FLIPS)
    log.info(
        "These %s items can show a margin of %g points if %.0f%% of verdicts differ, and of %g if %.0f%% do.",
        *(f"{items.trial.planned:,}", few, 100 * _USUAL_FLIPS[0], many, 100 * _USUAL_FLIPS[1]),
    )
    if plan.margin < few:
        log.warning(
            "A margin of %g is under that, so even an equal candidate will probably stay undecided. "
            "Use more items, or a wider --margin.",
            plan.margin,
        )
