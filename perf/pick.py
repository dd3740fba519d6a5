"""What `bench pick` saves and how often it errs, with its own decision code: `python -m perf.pick`.

It simulates profile quick of v2b. With `--verdicts FOLDER`, it also decides on real quantisations' verdicts.
"""

import argparse
import csv
import gzip
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from bench.analysis.scores import suite_weights
from bench.analysis.stats.means import Floats
from bench.pick.decision import Decision, Marks, Trial
from bench.pick.design import Design
from bench.store.picks import Standing
from bench.store.scores import overall_shares
from bench.suite.loader import load_suite
from bench.suite.sample import sample_order

MARGIN = 3.0
LOSSES = (15, 6, 1, 0.3, 0)
_BASELINE_SCORE = 0.6
_IN_FLIGHT = 3
"""Requests that are under way, and thrown away, when a candidate is left: all but one of four slots."""
_REAL = {
    "mmlu_quants": "llama-3.1-8b fp16",
    "math500_quants": "DeepSeek-R1-Distill-Qwen-1.5B",
    "mmlu_pro_variants": "llama3-8b",
}
"""Each file's baseline. Its candidates are the columns that begin with the same word."""


def quick_trial(candidates: int, margin: float = MARGIN) -> Trial:
    suite = load_suite("v2b")
    quick = {task.name: task.quick_n or 0 for task in suite.tasks}
    # How many items full has does not move the looks of quick. It only has to have more.
    full = {name: 2 * count for name, count in quick.items()}
    design = Design(overall_shares(suite_weights(suite)), quick, full, candidates)
    return Trial(design, margin, design.quick_items)


def as_asked(trial: Trial, base: Floats, scores: Floats) -> Decision:
    """The decision at the first look at which the command would stop asking."""
    for look in trial.looks:
        seen = scores[: look.items]
        if (decision := trial.decide(Marks(base, base), Marks(seen, seen))).is_final:
            break
    return decision


def simulate(
    trial: Trial, losses: Sequence[float], differing: float, picks: int, seed: int
) -> tuple[float, list[Counter[Standing]]]:
    """The share of replies saved against whole runs, and how often each candidate got each verdict.

    A candidate that loses more than `differing` differs just where it loses.
    """
    luck, replies = np.random.default_rng(seed), 0
    verdicts: list[Counter[Standing]] = [Counter() for _ in losses]
    for _ in range(picks):
        base = luck.random(trial.planned) < _BASELINE_SCORE
        replies += trial.planned
        for loss, counter in zip(losses, verdicts, strict=True):
            won = max(0, differing - loss / 100) / 2
            chance = np.where(base, (won + loss / 100) / _BASELINE_SCORE, won / (1 - _BASELINE_SCORE))
            scores = base ^ (luck.random(trial.planned) < chance)
            decision = as_asked(trial, base.astype(float), scores.astype(float))
            assert decision.look
            replies += min(decision.look.items + _IN_FLIGHT, trial.planned)
            counter[decision.verdict] += 1
            if decision.verdict is Standing.WITHIN:
                break
    return 1 - replies / (picks * trial.planned * (len(losses) + 1)), verdicts


def picked(verdicts: Sequence[Counter[Standing]], picks: int) -> float:
    return sum(counter[Standing.WITHIN] for counter in verdicts) / picks


def print_simulation(picks: int) -> None:
    trial = quick_trial(len(LOSSES))
    print(f"Profile quick, {trial.planned:,} items, margin {MARGIN:g}, {picks:,} picks for each figure.\n")
    print("| verdicts differing | fewer replies | picked, all at the margin | picked, first case |")
    print("|---|---|---|---|")
    for seed, differing in enumerate((0.1, 0.2)):
        saved, verdicts = simulate(trial, LOSSES, differing, picks, seed)
        wrongly = picked(simulate(trial, [MARGIN] * len(LOSSES), differing, picks, seed + 2)[1], picks)
        error = np.sqrt(wrongly * (1 - wrongly) / picks)
        print(
            f"| {differing:.0%} | {saved:.1%} | {wrongly:.1%} ± {error:.1%} | {picked(verdicts, picks):.1%} |"
        )


def read_columns(path: Path) -> dict[str, dict[str, float]]:
    """By model and item."""
    with gzip.open(path, "rt", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    key, *models = rows[0]
    return {model: {row[key]: float(row[model]) for row in rows if row[model]} for model in models}


def print_real(name: str, columns: Mapping[str, Mapping[str, float]]) -> None:
    """The items are in the order of a sample, and every candidate is tried."""
    baseline = _REAL[name]
    base, stem = columns[baseline], baseline.split()[0]
    others = [
        (model, each) for model, each in columns.items() if model.startswith(stem) and model != baseline
    ]
    ids = sample_order(name, dict.fromkeys(set(base).intersection(*(each for _, each in others)), ""))
    sizes = {name: len(ids)}
    trial = Trial(Design({name: 1}, sizes, sizes, len(others)), MARGIN, len(ids))
    ours = np.array([base[id] for id in ids])
    for model, column in others:
        theirs = np.array([column[id] for id in ids])
        decision = as_asked(trial, ours, theirs)
        assert decision.look
        loss = trial.loss(Marks(ours, ours), Marks(theirs, theirs), decision.look)
        print(
            f"| {baseline} | {model.removeprefix(stem)[1:]} | {decision.verdict} | "
            f"{decision.look.items:,} of {len(ids):,} | "
            f"{loss.low:z.1f} to {loss.high:z.1f} | {100 * (ours - theirs).mean():z.1f} |"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--picks", type=int, default=4000)
    parser.add_argument("--verdicts", type=Path, metavar="FOLDER", help=f"with {', '.join(_REAL)}.csv.gz")
    arguments = parser.parse_args()
    print_simulation(arguments.picks)
    if arguments.verdicts:
        print("\n| baseline | candidate | verdict | items | range of the loss | loss on all items |")
        print("|---|---|---|---|---|---|")
        for name in _REAL:
            print_real(name, read_columns(arguments.verdicts / f"{name}.csv.gz"))


if __name__ == "__main__":
    main()
