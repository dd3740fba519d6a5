"""The data with which `assets/head-to-head.js` compares any two runs in the browser.

It holds two bits for each verdict, and neither ids nor text of items.
"""

import base64
import json
from collections.abc import Sequence
from urllib.parse import urlencode

import numpy as np

from bench.analysis.comparison import describe_stop
from bench.analysis.mean import clusters
from bench.analysis.pairs import early_stop
from bench.core.enums import Outcome
from bench.site.board import Board, Entry
from bench.site.text import count
from bench.store.scores import ItemVerdict, Weights
from bench.suite.model import Suite


def link(a: Entry, b: Entry) -> str:
    return f"head-to-head.html?{urlencode({'profile': a.scores.profile, 'a': a.run.name, 'b': b.run.name})}"


def _bits(values: list[bool]) -> str:
    """Zeros at the end are left out."""
    return base64.b64encode(np.packbits(values).tobytes().rstrip(b"\0")).decode()


def _outcomes(verdicts: Sequence[ItemVerdict]) -> dict[str, str]:
    # Looking up an enum's member for each verdict would cost more than the rest of the loop.
    correct, wrong, no_answer = Outcome.CORRECT, Outcome.WRONG, Outcome.NO_ANSWER
    return {
        "right": _bits([one.outcome is correct for one in verdicts]),
        "unanswered": _bits(
            [one.outcome is no_answer or (one.truncated and one.outcome is wrong) for one in verdicts]
        ),
    }


class _Layouts:
    """The lists of items that runs answered, each stored once, with numbers for items and clusters."""

    def __init__(self) -> None:
        self.stored: list[dict[str, list[int]]] = []
        self._places: dict[tuple[object, ...], int] = {}
        self._items: dict[tuple[str, str], int] = {}
        self._clusters: dict[str, int] = {}

    def place(self, task: str, verdicts: Sequence[ItemVerdict]) -> int:
        key = (task, *[verdict.id for verdict in verdicts], *[verdict.cluster for verdict in verdicts])
        place = self._places.setdefault(key, len(self.stored))
        if place == len(self.stored):
            items = [self._items.setdefault((task, verdict.id), len(self._items)) for verdict in verdicts]
            groups = [
                self._clusters.setdefault(name, len(self._clusters))
                for name in clusters(task, verdicts).values()
            ]
            self.stored.append({"items": items, "clusters": groups})
        return place


def _stops(entry: Entry, board: Board) -> list[dict[str, object]]:
    """The run's early stop, for each other run that it holds against."""
    stops: list[dict[str, object]] = []
    for other in board.entries if entry.scores.early_stop else ():
        if stop := early_stop(entry.scores, other.scores):
            stop.against = other.run.name
            stops.append(stop.model_dump() | {"summary": describe_stop(entry.run.name, stop)})
    return stops


def _sampling(temperature: float | None) -> str:
    return "The server's sampling" if temperature is None else f"Temperature {temperature:g}"


def _run(entry: Entry, board: Board, layouts: _Layouts) -> dict[str, object]:
    scores, tasks = entry.scores, {}
    for name, task in scores.tasks.items():
        if task.score is not None and task.repeats == 1:  # The page's test takes one verdict for each item.
            verdicts = scores.verdicts[name]
            tasks[name] = {"data": task.data, "layout": layouts.place(name, verdicts), **_outcomes(verdicts)}
    pace, settings = entry.run.pace, entry.run.info and entry.run.info.settings
    return {
        "name": entry.run.name,
        "page": entry.page,
        "setting": entry.run.setting,
        "asked": settings
        and f"{_sampling(settings.temperature)} · up to {count(settings.max_tokens)} output tokens",
        "rank": entry.rank,
        "overall": scores.overall and scores.overall.model_dump(include={"score", "stderr"}),
        "speed": pace and {"number": pace.number, "setting": pace.setting},
        "fingerprint": scores.fingerprint,
        "caveats": scores.caveats,
        "stopped": scores.stopped_early,
        "stops": _stops(entry, board),
        "tasks": tasks,
    }


def _categories(weights: Weights, titles: dict[str, str]) -> list[dict[str, object]]:
    return [
        {
            "name": category,
            "tasks": [
                {"name": name, "title": titles.get(name, name), "weight": tasks[name]} for name in tasks
            ],
        }
        for category, tasks in weights.items()
    ]


def script(suite: Suite, boards: Sequence[Board]) -> str:
    """A script and not JSON, because a page opened from disk may not fetch a file."""
    layouts = _Layouts()
    titles = {task.name: task.title or task.name for task in suite.tasks}
    data = {
        "profiles": {
            board.profile: [_run(entry, board, layouts) for entry in board.entries] for board in boards
        },
        # Runs from before a change of the suite are compared with the weights that they had.
        "categories": {
            entry.scores.fingerprint: _categories(entry.scores.weights, titles)
            for board in boards
            for entry in board.entries
        },
        "layouts": layouts.stored,
    }
    text = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
    return f"window.benchVerdicts = {text};\n"
