"""`--against`: watch a run beside a finished one, and say when the gap between them is established."""

import logging
from collections.abc import Sequence
from typing import Any

from bench.analysis.comparison import compare, describe_stop, other_items, pairs_digest, require_same_suite
from bench.analysis.scores import overall_shares
from bench.analysis.stats.sequential import FINAL_ALPHA, STOP_AT, Evidence, confidence_sequence
from bench.core.enums import Outcome, Profile
from bench.core.errors import InputError
from bench.runner.state import RunState, TaskState
from bench.store.records import EarlyStop, RunInfo, Scores
from bench.suite.sample import item_hash
from bench.tasks.base import Item

log = logging.getLogger("bench")


def check_opponent(info: RunInfo, opponent: Scores, sheets: Sequence[TaskState], profile: Profile) -> None:
    require_same_suite(info, opponent)
    if opponent.name == info.name:
        raise InputError(
            f"The run {info.name} cannot be run against itself.", "Give this one another --name."
        )
    for sheet in sheets:
        task = opponent.tasks.get(sheet.name)
        if task and task.data != sheet.loaded.data:
            raise other_items(sheet.name, info.name, opponent.name)
        judged = {verdict.id for verdict in opponent.verdicts.get(sheet.name, ())}
        if task is None or task.score is None or not judged >= {item.id for item in sheet.items}:
            raise InputError(
                f"The run {opponent.name} lacks verdicts for {sheet.name} in profile {profile}.",
                "Complete it first, or keep to what it has with --task and --limit.",
            )


def outcome(scores: Scores, opponent: Scores) -> str:
    """The duel's result in a sentence. Early looks have spent a part of the 5% of false alarms."""
    if scores.early_stop and scores.early_stop.against == opponent.name:
        return describe_stop(scores.name, scores.early_stop)
    return compare(scores, opponent, alpha=FINAL_ALPHA).summary


class Duel:
    """Takes the differences in one fixed order, never as they finish: short replies are no fair sample."""

    def __init__(self, ledger: RunState, opponent: Scores) -> None:
        sheets = ledger.sheets.values()
        self.order: list[tuple[TaskState, Item[Any]]] = sorted(
            ((sheet, item) for sheet in sheets for item in sheet.items),
            key=lambda pair: item_hash(f"against {pair[0].name}", pair[1].id),
        )
        self._ledger = ledger
        self._opponent = opponent.name
        self._theirs = {
            (task, verdict.id)
            for task, verdicts in opponent.verdicts.items()
            for verdict in verdicts
            if verdict.outcome is Outcome.CORRECT
        }
        # Scaled so that the plain mean of all differences is the gap in the overall score.
        shares = overall_shares(opponent.weights)
        whole = sum(shares[sheet.name] for sheet in sheets)
        self._scales = {
            sheet.name: shares[sheet.name] / whole * len(self.order) / len(sheet.items) for sheet in sheets
        }
        self._evidence = Evidence(max(self._scales.values()))
        self._only = [] if self._scales.keys() == shares.keys() else list(self._scales)
        self._outcomes: list[tuple[str, str, bool, bool]] = []
        self._is_stuck = False

    def is_decided(self) -> bool:
        """Take in the verdicts that are next in order, up to the one that establishes the gap."""
        while self._evidence.value < STOP_AT and (taken := len(self._evidence.differences)) < len(self.order):
            sheet, item = self.order[taken]
            verdict = self._ledger.verdict(sheet, item)
            if verdict is None or self._is_stuck:
                break
            if verdict.outcome is Outcome.FAILED:
                # Passing over it would bias the test: failures are no fair sample either.
                log.warning(
                    "The run cannot stop early until the failed %s:%s is filled.", sheet.name, item.id
                )
                self._is_stuck = True
                break
            ours, theirs = verdict.outcome is Outcome.CORRECT, (sheet.name, item.id) in self._theirs
            self._outcomes.append((sheet.name, item.id, ours, theirs))
            self._evidence.add((ours - theirs) * self._scales[sheet.name])
        return self._evidence.value >= STOP_AT

    def taken(self, sheet: TaskState) -> set[str]:
        """The ids of the task's items that the decision rests on."""
        return {item_id for task, item_id, _, _ in self._outcomes if task == sheet.name}

    def stop(self) -> EarlyStop:
        differences = self._evidence.differences
        low, high = confidence_sequence(differences, self._evidence.bound)
        return EarlyStop(
            against=self._opponent,
            only=self._only,
            pairs=pairs_digest(self._outcomes),
            items=len(differences),
            planned=len(self.order),
            difference=100 * min(max(sum(differences) / len(differences), low), high),
            low=100 * low,
            high=100 * high,
            p=1 / self._evidence.value,
        )
