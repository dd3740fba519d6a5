"""The statistics of repeats, on real reruns: `python -m perf.repeats FILE`.

FILE is a gzipped CSV with an `id` column and a column of 0 and 1 for each rerun, named like `model#3`.
"""

import argparse
import csv
import gzip
import random
from itertools import combinations
from math import sqrt
from pathlib import Path
from statistics import mean

from bench.analysis.pairs import Pair, difference
from bench.analysis.scores import score_task
from bench.core.enums import Outcome
from bench.store.scores import ItemVerdict

Reruns = list[list[ItemVerdict]]


def read_reruns(path: Path) -> dict[str, Reruns]:
    with gzip.open(path, "rt", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    models: dict[str, Reruns] = {}
    for column in list(rows[0])[1:]:
        reruns = models.setdefault(column.partition("#")[0], [])
        outcomes = {row["id"]: Outcome.CORRECT if row[column] == "1" else Outcome.WRONG for row in rows}
        reruns.append([ItemVerdict(id=id, repeat=len(reruns), outcome=each) for id, each in outcomes.items()])
    return models


def false_alarms(reruns: Reruns) -> float:
    """How often one half of a model's reruns is found better than the other half, over all ways to halve."""
    found = []
    for half in combinations(range(1, len(reruns)), len(reruns) // 2):
        pairs = [
            Pair([row[n] for n in half], [each for n, each in enumerate(row) if n not in half])
            for row in zip(*reruns, strict=True)
        ]
        found.append(difference({"": pairs}, {"": 1}).p < 0.05)
    return sum(found) / len(found)


def shuffled(reruns: Reruns, seed: int) -> Reruns:
    """Each item's verdicts dealt out to the reruns at random, which removes what a whole rerun may share."""
    luck = random.Random(seed)
    dealt = [luck.sample(row, len(row)) for row in zip(*reruns, strict=True)]
    return [list(rerun) for rerun in zip(*dealt, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    print("| model | score | error of one run | of all | as if independent | disagreement | false alarms |")
    print("|---|---|---|---|---|---|---|")
    for model, reruns in read_reruns(parser.parse_args().file).items():
        verdicts = [verdict for rerun in reruns for verdict in rerun]
        one = score_task(reruns[0], total=0, data="")
        every = score_task(verdicts, repeats=len(reruns), total=0, data="")
        share = every.correct / every.attempts
        figures = (every.score, one.stderr, every.stderr, 100 * sqrt(share * (1 - share) / every.attempts))
        control = mean(false_alarms(shuffled(reruns, seed)) for seed in range(10))
        alarms = f"{false_alarms(reruns):.1%}; shuffled {control:.1%}"
        cells = [f"{figure:.1f}" for figure in figures]
        print(f"| {model} | {' | '.join(cells)} | {every.disagreement:.1f}% | {alarms} |")


if __name__ == "__main__":
    main()
