"""What a pick shows of each model, read from its stored run."""

from collections.abc import Mapping

from bench.drift.steps import stored_drift
from bench.pick.entrant import Entrant
from bench.pick.plan import PickPlan
from bench.store.picks import Drift, Entry


def entry_of(plan: PickPlan, shares: Mapping[str, float], entrant: Entrant, baseline: Entrant) -> Entry:
    """Without the verdict. `shares` weigh the tasks, since the runs stop at different mixes of them."""
    run = entrant.run
    info, speed, scores = run.read_info(), run.read_speed(), run.best_scores()
    costs = [
        (scores.tasks[task].cost, share) for task, share in shares.items() if scores and task in scores.tasks
    ]

    def mean(figure: str) -> float | None:
        known = [(value, share) for cost, share in costs if (value := getattr(cost, figure))]
        return sum(value * share for value, share in known) if len(known) == len(shares) else None

    rate = speed.main.contexts[0].generation_tokens_per_s if speed and speed.main.contexts else None
    drift = stored_drift(plan.drift, baseline.run, run) if plan.drift and entrant is not baseline else None
    launch = entrant.launch
    return Entry(
        name=entrant.name,
        run=run.name if info or speed else None,
        size_bytes=entrant.size_bytes or (info.size_bytes if info else None),
        quantisation=(info.quantisation if info else None) or entrant.told.quantisation,
        memory=info.memory if info else None,
        context_size=info.server.context_size if info and info.server else None,
        tokens_per_s=rate.median if rate else None,
        tokens_per_item=mean("tokens_per_item"),
        seconds_per_item=mean("seconds_per_item"),
        drift=drift
        and Drift(
            kl=drift.kl.mean, stderr=drift.kl.stderr, same_top_token=drift.same_top_token, method=drift.method
        ),
        flags=launch.shown if launch else None,
    )
