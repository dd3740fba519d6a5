"""Endings that are not what they seem: a looping model that looks like a broken server, and the reverse."""

from collections import Counter

from bench.core.chat import Finish
from bench.server.backends.ollama import FINGERPRINT
from bench.server.draft import Draft
from bench.server.exchange import Ending

_MOST_DOUBTS = 3


class Endings:
    """Judges one server's endings. Where one is in doubt, the next try of the same prompt settles it."""

    def __init__(self) -> None:
        self._marks_finishes: bool | None = None
        """Whether the backend behind LiteLLM leaves a mark on the replies that it really finishes."""
        self._doubted: dict[str, Counter[int]] = {}

    def is_loop(self, prompt: str, draft: Draft, ending: Ending) -> bool:
        """Whether a stream that broke off did so because the model repeats itself."""
        if ending.complaint and ending.complaint.is_crowded:
            return False
        if (ending.complaint and ending.complaint.is_loop) or draft.repeats_a_phrase(
            times=10, characters=500
        ):
            return True
        if draft.repeats_a_token() and not (ending.severed or ending.complaint):
            return True
        # The server may just have crashed during a short, sound repetition, such as a row of zeros.
        # So that counts as a loop only when the same prompt breaks off in a repetition a second time.
        repeats = draft.repeats_a_token() or draft.repeats_a_phrase(times=5, characters=60)
        return repeats and self._note(prompt, draft).total() > 1

    def behind_litellm(self, prompt: str, draft: Draft) -> Finish | None:
        """What a `stop` from LiteLLM means, which it also sends when its backend's stream just ends.

        None if the reply is probably incomplete. A backend that finishes sends its usage, and traces of that
        get through: a count of cached tokens, or one more chunk before LiteLLM's own usage.
        """
        if draft.usage.cached_tokens is not None or draft.chunks_after_finish > 1:
            self._marks_finishes = self._marks_finishes is not False
            return Finish.STOP
        if draft.repeats_a_token():
            return Finish.LOOP
        expected = draft.fingerprint == FINGERPRINT if self._marks_finishes is None else self._marks_finishes
        if not expected or not draft.usage.prompt_tokens:
            return Finish.STOP
        seen = self._note(prompt, draft)
        if max(seen.values()) == 1 and seen.total() < _MOST_DOUBTS:
            return None
        # The same text came twice, so the reply is whole. This backend may leave no mark on any reply.
        self._marks_finishes = self._marks_finishes or False
        return Finish.STOP

    def _note(self, prompt: str, draft: Draft) -> Counter[int]:
        """How often each text has ended in doubt for this prompt, this one included."""
        seen = self._doubted.setdefault(prompt, Counter())
        seen[hash(draft.text)] += 1
        return seen
