"""`replies/verdicts.cache`: each verdict as it was made. Without the file, replies are only graded again."""

from pydantic import BaseModel

from bench.store.journal import Journal
from bench.store.run import Run
from bench.tasks.base import Verdict


class CachedVerdict(BaseModel):
    key: str
    """A hash of all that the verdict rests on."""
    verdict: Verdict
    task: str | None = None
    id: str | None = None
    offset: int | None = None
    """With `task` and `id`, the reply that was graded. The viewer finds a verdict by these three."""


def verdict_cache(run: Run) -> Journal[CachedVerdict]:
    return Journal(run.path / "replies" / "verdicts.cache", CachedVerdict)
