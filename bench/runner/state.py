"""A run's items, replies and verdicts while it is being worked on."""

import asyncio
import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

from pydantic import BaseModel

from bench.core.enums import Outcome
from bench.core.files import digest
from bench.graders.thinking import opens_unseen, split_thinking
from bench.runner.workers import Graders
from bench.store.records import ItemVerdict, RunInfo
from bench.store.replies import Journal, Origin, StoredReply
from bench.store.run import Run
from bench.tasks.base import Item, Verdict
from bench.tasks.prepared import LoadedTask

_MOST_EXTRACTED, _MOST_REASON = 200, 600
"""Characters, which keeps the score files small."""
_CUT_THINKING = Verdict(Outcome.NO_ANSWER, reason="truncated before the thinking ended")


@dataclass(frozen=True, slots=True)
class ReplySummary:
    """What scoring needs of a stored reply. Its text stays on disk."""

    offset: int
    hash: str
    origin: Origin
    truncated: bool
    cut_untagged: bool
    """Truncated with no sign of thinking, which is how cut thinking looks if the template opens it."""
    only_reasoning: bool
    prompt_tokens: int
    completion_tokens: int
    seconds: float

    @classmethod
    def of(cls, offset: int, reply: StoredReply) -> Self:
        graded = f"{reply.finish} {bool(reply.reasoning.strip())} {reply.choices} {reply.content}"
        return cls(
            offset=offset,
            hash=hashlib.sha256(graded.encode()).hexdigest()[:16],
            origin=reply.origin,
            truncated=reply.truncated,
            cut_untagged=reply.truncated
            and not reply.reasoning
            and split_thinking(reply.content)[1] == reply.content.strip(),
            only_reasoning=not (reply.truncated or reply.content.strip()) and bool(reply.reasoning.strip()),
            prompt_tokens=reply.prompt_tokens or 0,
            completion_tokens=reply.completion_tokens or 0,
            seconds=reply.seconds or 0,
        )


@dataclass(eq=False)
class TaskState:
    """One task's part of the ledger. Entries and verdicts are by item id."""

    loaded: LoadedTask
    items: list[Item[Any]]
    """A prefix of the sample order."""
    journal: Journal[StoredReply]
    entries: dict[str, ReplySummary] = field(default_factory=dict)
    verdicts: dict[str, Verdict] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.loaded.spec.name


class _KnownVerdict(BaseModel):
    key: str
    verdict: Verdict


class RunState:
    """Stores each reply and has it graded. Use it inside an event loop, holding the run's lock."""

    def __init__(
        self, folder: Run, info: RunInfo, items: Iterable[tuple[LoadedTask, list[Item[Any]]]]
    ) -> None:
        self.sheets = {
            loaded.spec.name: TaskState(loaded, planned, folder.replies(loaded.spec.name))
            for loaded, planned in items
        }
        self.watchers: list[Callable[[TaskState, Item[Any]], None]] = []
        """Called when an item gets its verdict."""
        self._info = info
        self._graders = Graders()
        self._grading: set[asyncio.Future[Verdict]] = set()
        self._known = Journal(folder.path / "replies" / "verdicts.cache", _KnownVerdict)
        self._opened_unseen: Counter[bool] = Counter()
        for task in folder.tasks_with_replies():
            self._read(self.sheets.get(task), folder.replies(task))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for future in list(self._grading):
            future.cancel()
        self._graders.close()
        self._known.close()
        for sheet in self.sheets.values():
            sheet.journal.close()

    def grade_stored(self, *, afresh: bool = False) -> None:
        """Start grading the replies that were already there. Unless `afresh`, known verdicts are kept."""
        known: Mapping[str, Verdict] = (
            {} if afresh else {row.key: row.verdict for _, row in self._known.scan()}
        )
        for sheet in self.sheets.values():
            for item in sheet.items:
                if item.id not in sheet.entries:
                    continue
                if verdict := known.get(self._key(sheet, item)):
                    self._decide(sheet, item, verdict)
                else:
                    self._grade(sheet, item)

    def add(self, sheet: TaskState, item: Item[Any], reply: StoredReply) -> None:
        sheet.entries[item.id] = ReplySummary.of(sheet.journal.append(reply), reply)
        self._count(reply)
        self._grade(sheet, item)

    def fail(self, sheet: TaskState, item: Item[Any], reason: str) -> None:
        self._decide(sheet, item, Verdict(Outcome.FAILED, reason=reason))

    def verdict(self, sheet: TaskState, item: Item[Any]) -> Verdict | None:
        entry = sheet.entries.get(item.id)
        if entry and entry.cut_untagged and self._opened_unseen[True] > self._opened_unseen[False]:
            return _CUT_THINKING
        return sheet.verdicts.get(item.id)

    def item_verdicts(self, sheet: TaskState, items: Iterable[Item[Any]]) -> list[ItemVerdict]:
        """The verdicts that there are for `items`, as they are stored."""
        return [
            ItemVerdict(
                id=item.id,
                outcome=verdict.outcome,
                truncated=item.id in sheet.entries and sheet.entries[item.id].truncated,
                extracted=verdict.extracted and verdict.extracted[:_MOST_EXTRACTED],
                reason=verdict.reason[:_MOST_REASON],
                cluster=item.cluster,
                groups=item.groups,
            )
            for item in items
            if (verdict := self.verdict(sheet, item))
        ]

    async def settle(self) -> None:
        """Wait for the verdicts of all replies so far."""
        while self._grading:
            for future in (await asyncio.wait(self._grading))[0]:
                future.result()

    def sync(self) -> None:
        for sheet in self.sheets.values():
            sheet.journal.sync()

    def _read(self, sheet: TaskState | None, journal: Journal[StoredReply]) -> None:
        prompts = {item.id: digest(item.messages) for item in sheet.items} if sheet else {}
        for offset, reply in journal.scan():
            self._count(reply)
            if (
                sheet
                and prompts.get(reply.id) == reply.prompt
                and not reply.is_outgrown(self._info.redo_under)
            ):
                sheet.entries[reply.id] = ReplySummary.of(offset, reply)

    def _count(self, reply: StoredReply) -> None:
        """Learn from finished replies whether this model's thinking begins without a tag."""
        if not reply.truncated and reply.content.strip():
            self._opened_unseen[opens_unseen(reply.content)] += 1

    def _key(self, sheet: TaskState, item: Item[Any]) -> str:
        grader = self._info.graders.get(sheet.name)
        return digest([sheet.loaded.version, grader, item.id, sheet.entries[item.id].hash])

    def _grade(self, sheet: TaskState, item: Item[Any]) -> None:
        read = partial(sheet.journal.read, sheet.entries[item.id].offset)
        future = asyncio.wrap_future(self._graders.submit(sheet.loaded.task, item, read))
        self._grading.add(future)
        future.add_done_callback(partial(self._graded, sheet, item))

    def _graded(self, sheet: TaskState, item: Item[Any], future: asyncio.Future[Verdict]) -> None:
        if future.cancelled() or future.exception():
            return  # It stays among the open ones, so that `settle` raises its error.
        self._grading.discard(future)
        verdict = future.result()
        if verdict.outcome is not Outcome.FAILED:
            with suppress(OSError):  # Only a cache: without it the reply is graded again.
                self._known.append(_KnownVerdict(key=self._key(sheet, item), verdict=verdict))
        self._decide(sheet, item, verdict)

    def _decide(self, sheet: TaskState, item: Item[Any], verdict: Verdict) -> None:
        sheet.verdicts[item.id] = verdict
        for watcher in self.watchers:
            watcher(sheet, item)
