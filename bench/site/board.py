"""The leaderboard of one profile: who is ranked, who stands apart, and what a visitor should see first."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from bench.analysis.advice import WORRYING_SHARE, unanswered_warning
from bench.analysis.ranking import item_set, rank
from bench.analysis.scores import suite_weights
from bench.analysis.stats.means import Floats
from bench.core.enums import Profile
from bench.core.errors import some
from bench.site import charts
from bench.site.results import PublicRun
from bench.site.text import counted, points
from bench.store.scores import Score, Scores, overall_shares
from bench.suite.model import Suite
from bench.tasks.prepared import grader_version

_NEARLY_AS_GOOD = 5
"""Points."""
_CLEARLY_FASTER = 1.1
_CHART_ROWS = 15

ChartRow = tuple[str, Score, str | None]


@dataclass(eq=False)
class Entry:
    """A run in one profile."""

    run: PublicRun
    scores: Scores
    reasons: list[str]
    """Why it is not ranked."""
    flag: tuple[str, str] | None
    """If many replies were truncated or had no answer: a word, and the sentences behind it."""
    rank: tuple[int, int] | None = None

    @property
    def page(self) -> str:
        return f"{self.run.page}.html" + f"?profile={self.scores.profile}" * (len(self.run.scores) > 1)

    @property
    def score(self) -> float:
        """For ordering only: an empty score is below all others."""
        return self.scores.overall.score if self.scores.overall else -1

    @property
    def speed(self) -> float:
        return self.run.pace.tokens_per_s if self.run.pace else 0

    @property
    def rank_text(self) -> str:
        return "–".join(str(end) for end in dict.fromkeys(self.rank or ()))

    @property
    def items(self) -> int:
        return sum(task.n for task in self.scores.tasks.values())

    @property
    def intervals(self) -> list[ChartRow]:
        named = [("Overall", self.scores.overall), *self.scores.categories.items()]
        return [(name, estimate, None) for name, estimate in named if estimate]


@dataclass(frozen=True)
class Highlight:
    title: str
    entry: Entry
    words: str
    rival: Entry | None = None


@dataclass(frozen=True)
class Board:
    profile: Profile
    ranked: list[Entry]
    apart: list[Entry]
    smoke: bool
    p: Floats
    """Of the paired test on every two ranked runs."""

    @property
    def entries(self) -> list[Entry]:
        return self.ranked + self.apart

    @property
    def hardware(self) -> list[str]:
        return sorted({entry.run.hardware for entry in self.entries if entry.run.hardware})

    @cached_property
    def usual_pace(self) -> str | None:
        settings = Counter(entry.run.pace.setting for entry in self.entries if entry.run.pace)
        return settings.most_common(1)[0][0] if settings else None

    def heat(self, category: str, score: float) -> int:
        """From 0 to 10, by the distance to the best ranked run. A gap within the noise must look small."""
        low, high = self._ranges[category]
        return round(10 * (1 - (high - score) / max(high - low, 20)) ** 2) if len(self.ranked) > 1 else 0

    @cached_property
    def _ranges(self) -> dict[str, tuple[float, float]]:
        scores: dict[str, list[float]] = {}
        for entry in self.ranked:
            for category, estimate in entry.scores.categories.items():
                scores.setdefault(category, []).extend([estimate.score] if estimate else [])
        return {category: (min(found), max(found)) for category, found in scores.items() if found}

    @cached_property
    def highlights(self) -> list[Highlight]:
        if self.smoke:
            return [Highlight("Smoke test", entry, "") for entry in self.apart[:3] if entry.scores.overall]
        if not self.ranked:
            return []
        best = self.ranked[0]
        if len(self.ranked) == 1:
            return [Highlight("The only ranked run", best, "A second run turns this into a ranking.")]
        close = best.rank[1] - 1 if best.rank else 0
        words = (
            f"Too close to call against {counted(close, 'other run')}."
            if close
            else "Ahead of every other run by more than chance."
        )
        found = [Highlight("Highest score", best, words, self.ranked[1])]
        near = [
            entry
            for entry in self.ranked
            if _timed_alike(entry, best)
            and entry.score >= best.score - _NEARLY_AS_GOOD
            and entry.speed >= best.speed * _CLEARLY_FASTER
        ]
        for title, entries in (("Nearly as good, and faster", near), ("Fastest", self.ranked)):
            fastest = max(entries, key=lambda entry: entry.speed, default=best)
            if fastest.speed and all(fastest is not highlight.entry for highlight in found):
                found.append(Highlight(title, fastest, _against_best(fastest, best), best))
        return found

    @cached_property
    def trade_offs(self) -> charts.Scatter | None:
        found = [
            charts.Point(
                entry.run.name,
                entry.page,
                overall,
                pace.tokens_per_s,
                (entry.run.hardware or "Hardware not named")
                + f", {pace.setting}" * (pace.setting != self.usual_pace),
                f"{pace.number} tokens/s {pace.setting}",
            )
            for entry in self.ranked
            if (overall := entry.scores.overall) and (pace := entry.run.pace)
        ]
        return charts.scatter(found) if len(found) > 1 else None

    @cached_property
    def intervals(self) -> list[ChartRow]:
        """The best runs; of a single run, its categories."""
        if len(self.ranked) == 1 or len(self.entries) == 1:
            return self.entries[0].intervals
        best = self.ranked[:_CHART_ROWS]
        return [(entry.run.name, overall, entry.page) for entry in best if (overall := entry.scores.overall)]


def _timed_alike(a: Entry, b: Entry) -> bool:
    ours, theirs = a.run.pace, b.run.pace
    return bool(ours and theirs and ours.setting == theirs.setting and a.run.hardware == b.run.hardware)


def _against_best(entry: Entry, best: Entry) -> str:
    speed = f", at {entry.speed / best.speed:.1f}× the speed" if _timed_alike(entry, best) else ""
    return f"{points(best.score - entry.score)} points lower{speed}."


def _flag(suite: Suite, scores: Scores) -> tuple[str, str] | None:
    worrying = [
        (task, f"{spec.title or spec.name}: {warning}")
        for spec in suite.tasks
        if (task := scores.tasks.get(spec.name))
        # The counts clear most tasks without a pass over their verdicts.
        and task.truncated + task.no_answer > WORRYING_SHARE * (task.n - task.failed - task.pending)
        and (warning := unanswered_warning(scores.verdicts[spec.name]))
    ]
    if not worrying:
        return None
    cut_off = sum(2 * task.truncated - task.no_answer for task, _ in worrying) > 0
    first = worrying[0][1] + f" Likewise {counted(len(worrying) - 1, 'other task')}." * (len(worrying) > 1)
    return "truncated" if cut_off else "no answer", first


def _reasons(suite: Suite, fingerprint: str, scores: Scores) -> list[str]:
    reasons = list(scores.caveats)
    if scores.fingerprint != fingerprint:
        reasons.append("The suite's tasks, prompts or weights have changed since this run.")
    elif scores.overall is None:
        scored = {name for name, task in scores.tasks.items() if task.score is not None}
        missing = [spec.title or spec.name for spec in suite.tasks if spec.name not in scored]
        reasons.append(f"Incomplete: no score for {some(missing)}.")
    if scores.stopped_early and not scores.caveats:
        reasons.append("Stopped early.")
    return reasons


def _mark_older_graders(suite: Suite, entries: Sequence[Entry]) -> None:
    """Where different versions of a grader have judged a task, only the present one's runs are ranked.

    If that has judged none of them, it is the version of the latest run.
    """
    older: dict[int, list[str]] = {}
    for spec in suite.tasks:
        judged = {
            place: entry.scores for place, entry in enumerate(entries) if spec.name in entry.scores.tasks
        }
        versions = [
            scores.tasks[spec.name].grader for scores in sorted(judged.values(), key=lambda s: s.date)
        ]
        if len(set(versions)) > 1:
            present = grader_version(spec) if grader_version(spec) in versions else versions[-1]
            for place, scores in judged.items():
                if scores.tasks[spec.name].grader != present:
                    older.setdefault(place, []).append(spec.title or spec.name)
    for place, titles in older.items():
        entries[place].reasons.append(
            f"Another version of the grader judged {some(titles)}. `bench score` mends that."
        )


def make_board(suite: Suite, fingerprint: str, profile: Profile, runs: Sequence[PublicRun]) -> Board:
    entries = [
        Entry(run, scores, _reasons(suite, fingerprint, scores), _flag(suite, scores))
        for run in runs
        if (scores := run.scores.get(profile))
    ]
    entries.sort(key=lambda entry: (-entry.score, entry.run.name))

    _mark_older_graders(suite, entries)

    # A file of one's own items can change under the same suite. The items that most runs answered count.
    alike: dict[tuple[str, ...], list[Entry]] = {}
    for entry in entries:
        if suite.ranked and not entry.reasons:
            alike.setdefault(item_set(entry.scores), []).append(entry)
    ranked = max(
        alike.values(), key=lambda group: (len(group), max(e.scores.date for e in group)), default=[]
    )
    for entry in (entry for group in alike.values() if group is not ranked for entry in group):
        entry.reasons.append("It answered other items than the ranked runs.")

    ranking = rank([entry.scores for entry in ranked], overall_shares(suite_weights(suite)))
    for entry, places in zip(ranked, ranking.ranges, strict=True):
        entry.rank = places
    return Board(profile, ranked, [entry for entry in entries if not entry.rank], not suite.ranked, ranking.p)
