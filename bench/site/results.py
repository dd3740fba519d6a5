"""Reading the stored runs for publication. What leaves this module is checked, and holds nothing private."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from bench.core.enums import Profile, Route
from bench.core.files import digest
from bench.server.info import ServerInfo
from bench.site.privacy import Scrubber, public_body
from bench.site.text import context_label, count, figure
from bench.store.identity import changes_since_speed
from bench.store.records import Launch, RunInfo
from bench.store.run import Run, run_name
from bench.store.scores import ItemVerdict, Scores
from bench.store.speed_records import Measurement, StoredSpeed


def page_of(folder: str, name: str) -> str:
    """A page's path without a suffix. It depends on the name alone, so links outlast other pages."""
    slug = re.sub(r"[^a-z0-9._]+", "-", name.lower()).strip("-._")[:60]
    plain = slug == name.lower() and slug not in ("index", "readme")
    return f"{folder}/{slug}" if plain else f"{folder}/{slug or 'run'}-{digest(name)[:6]}"


def true_route(timing: Measurement) -> Route:
    """A proxy's time is in the figures even where the route was labelled direct."""
    return Route.HUB if timing.server.proxy else timing.route


@dataclass(frozen=True)
class Pace:
    """A run's speed in one figure: generation at the shortest context."""

    tokens_per_s: float
    context: int
    route: Route
    estimated: bool

    @property
    def number(self) -> str:
        return "~" * self.estimated + figure(self.tokens_per_s)

    @property
    def setting(self) -> str:
        return f"at context {count(self.context)}" + " through a hub" * (self.route is Route.HUB)

    @property
    def brief(self) -> str:
        return f"at {context_label(self.context)}" + ", hub" * (self.route is Route.HUB)


@dataclass(frozen=True, eq=False)
class PublicRun:
    name: str
    model: str
    info: RunInfo | None
    scores: dict[Profile, Scores]
    speed: StoredSpeed | None

    @cached_property
    def page(self) -> str:
        return page_of("runs", self.name)

    @cached_property
    def pace(self) -> Pace | None:
        if self.speed is None:
            return None
        timing = self.speed.main
        for row in timing.contexts:
            if rate := row.generation_tokens_per_s:
                return Pace(rate.median, row.context, true_route(timing), row.estimated)
        return None

    @property
    def hardware(self) -> str | None:
        """Where the speed was measured, since it stands beside that. Else where the replies were made."""
        if self.speed:
            return self.speed.main.hardware
        return self.info.hardware if self.info else None

    @property
    def timed_on(self) -> str | None:
        """Only speeds with the same words here can be compared."""
        return f"{self.hardware or 'Hardware not named'}, {self.pace.setting}" if self.pace else None

    @property
    def size(self) -> int | None:
        """Of the weights, in bytes."""
        told = self.info.size_bytes if self.info else None
        return told or (self.speed.main.server.size_bytes if self.speed else None)

    @property
    def server(self) -> ServerInfo:
        if self.info and self.info.server:
            return self.info.server
        return self.speed.main.server if self.speed else ServerInfo()

    @property
    def setting(self) -> str:
        """What tells runs apart, where the name does not say it."""
        quantisation = self.server.quantisation or ""
        return " · ".join(
            filter(None, (quantisation * (quantisation.lower() not in self.name.lower()), self.hardware))
        )

    @property
    def date(self) -> datetime:
        dates = [scores.date for scores in self.scores.values()]
        return max(dates + [one.date for one in self.speed.routes.values()] if self.speed else dates)


def read_runs(suite: str, folders: Sequence[Run]) -> list[PublicRun]:
    """The runs of `suite` that have scores or a speed. A damaged file raises an error that names it."""
    names: set[str] = set()
    verdicts = _SharedVerdicts()
    ours = [folder for folder in folders if folder.suite == suite]
    others = [folder for folder in folders if folder.suite != suite]
    return [run for folder in ours if (run := _read_run(folder, others, names, verdicts))]


def _namesakes_speed(folder: Run, info: RunInfo, others: Sequence[Run]) -> StoredSpeed | None:
    """Speed does not depend on the suite, so that of the same name and weights in another suite will do."""
    for other in others:
        if (
            other.name == folder.name
            and (speed := other.read_speed())
            and not changes_since_speed(other, info.model, info.server)
        ):
            return speed
    return None


class _SharedVerdicts:
    """One object for equal verdicts of all runs, without what was read from the reply."""

    def __init__(self) -> None:
        self._known: dict[tuple[object, ...], ItemVerdict] = {}

    def share(self, verdict: ItemVerdict) -> ItemVerdict:
        key = (
            verdict.id,
            verdict.repeat,
            verdict.outcome,
            verdict.truncated,
            verdict.loop,
            verdict.cluster,
            *verdict.groups.items(),
        )
        known = self._known.get(key)
        if known is None:
            verdict.extracted, verdict.reason = None, ""
            known = self._known[key] = verdict
        return known


def _read_run(
    folder: Run, others: Sequence[Run], names: set[str], verdicts: _SharedVerdicts
) -> PublicRun | None:
    info, speed = folder.read_info(), folder.read_speed()
    scores = folder.all_scores()
    first = next(iter(scores.values()), speed)
    if first is None:
        return None
    if info and not speed:
        speed = _namesakes_speed(folder, info, others)

    timings = list(speed.routes.values()) if speed else []
    for timing in timings:
        # Replies and speed can come from two machines, so only the same address shares its hardware.
        if info and info.base_urls == [timing.base_url]:
            timing.hardware = timing.hardware or info.hardware
    scrubber = Scrubber(
        [*(info.base_urls if info else ()), *(timing.base_url for timing in timings)],
        [source.extra_body for source in (info and info.settings, *timings) if source],
    )
    model = scrubber.name(first.model)
    made_from_model = folder.name == run_name(first.model, None)
    name = scrubber.name(run_name(model, None) if made_from_model else folder.name)
    # Cleaning can make two names alike, and some file systems ignore letter case.
    stem, number = name, 1
    while name.lower() in names:
        name = f"{stem} ({(number := number + 1)})"
    names.add(name.lower())

    for one in scores.values():
        _clean_scores(one, scrubber, verdicts)
        one.name, one.model = name, model
    if info:
        _clean_info(info, scrubber)
    if speed:
        _clean_speed(speed, scrubber)
    return PublicRun(name, model, info, scores, speed)


def _clean_scores(scores: Scores, scrubber: Scrubber, verdicts: _SharedVerdicts) -> None:
    scores.caveats = [scrubber.text(line) for line in scores.caveats]
    scores.warnings = [scrubber.text(line) for line in scores.warnings]
    for task in scores.tasks.values():
        task.caveats, task.warnings = [], []
    if scores.early_stop:
        scores.early_stop.against = scrubber.name(scores.early_stop.against)
    scores.verdicts = {name: list(map(verdicts.share, scores.verdicts[name])) for name in scores.tasks}


def _clean_server(server: ServerInfo, scrubber: Scrubber) -> ServerInfo:
    texts = {field: scrubber.name(value) for field, value in server if isinstance(value, str) and value}
    return server.model_copy(update=texts)


def _clean_info(info: RunInfo, scrubber: Scrubber) -> None:
    info.name, info.model, info.base_urls = scrubber.name(info.name), scrubber.name(info.model), []
    info.hardware = info.hardware and scrubber.text(info.hardware)
    info.note = info.note and scrubber.text(info.note)
    if info.launch:
        info.launch = Launch.model_validate(scrubber.values(info.launch.model_dump()))
    info.dropped_fields = [scrubber.text(field) for field in info.dropped_fields]
    info.server = info.server and _clean_server(info.server, scrubber)
    if info.settings:
        info.settings = info.settings.model_copy(
            update={
                "extra_body": public_body(info.settings.extra_body),
                "system": info.settings.system and scrubber.text(info.settings.system),
            }
        )
    for field, value in info.environment:
        setattr(info.environment, field, value and scrubber.text(value))
    info.graders = {
        task: {scrubber.text(key): scrubber.text(value) for key, value in facts.items()}
        for task, facts in info.graders.items()
    }
    for file in (file for files in info.data.values() for file in files if not file.repository):
        file.path = scrubber.name(f"./{file.path}")


def _clean_speed(speed: StoredSpeed, scrubber: Scrubber) -> None:
    speed.name, speed.model = scrubber.name(speed.name), scrubber.name(speed.model)
    for timing in speed.routes.values():
        timing.model, timing.base_url = scrubber.name(timing.model), ""
        timing.hardware = timing.hardware and scrubber.text(timing.hardware)
        timing.server = _clean_server(timing.server, scrubber)
        timing.extra_body = public_body(timing.extra_body)
        timing.warnings = [scrubber.text(line) for line in timing.warnings]
        timing.contexts.sort(key=lambda row: row.context)
        for failure in timing.failed:
            failure.cause = scrubber.text(failure.cause)
