"""Finding prompts that a server cut to fit its context without saying so.

The only trace is the count of prompt tokens. Ollama 0.24 cuts to the context's size, and later versions to
about half of it. No tokenizer is at hand, so a suspect count is tested: if a far longer prompt gets the same
count, that count is the server's ceiling.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from bench.core.chat import Message
from bench.server.backends.base import Backend
from bench.server.backends.ollama import FINGERPRINT
from bench.server.context import Prompt
from bench.server.errors import BrokenReplyError, RejectedError

_SMALLEST_CEILING = 200
_KEPT_TOKENS = 16
"""How far a ceiling can lie from the context, or its half, for the opening tokens that a cut keeps."""
_FILLER = ("one", "day", "the", "old", "man", "went", "to", "town", "and", "back")


class Cuts:
    def __init__(self, count: Callable[[str], Awaitable[int | None]]) -> None:
        """`count` asks the server how many tokens it reads of a text."""
        self._count = count
        self._testing = asyncio.Lock()
        self._counts_are_real: bool | None = None
        self._ceiling: int | None = None
        self._refuses = False
        self._tested: set[int] = set()
        self._highest = 0
        self._highest_prompt: Sequence[Message] = ()
        self._fits = 0
        """A count that is known to be no ceiling."""

    async def was_cut(
        self, prompt: Prompt, read: int | None, context: int | None, backend: Backend, fingerprint: str | None
    ) -> bool:
        """`read` is the server's count of the prompt's tokens."""
        if backend.refuses_long_prompts:
            return False
        if context and (read or 0) <= context and max(read or 0, prompt.fewest) >= context:
            return True
        may_be_ollama = backend.may_cut_prompts or fingerprint == FINGERPRINT
        if not read or not self._is_suspect(prompt, read, context, may_be_ollama):
            return False
        async with self._testing:
            try:
                return await self._test(prompt, read, context)
            except RejectedError:
                self._refuses = True
            except BrokenReplyError:
                pass
        return False

    def _is_suspect(self, prompt: Prompt, read: int, context: int | None, may_be_ollama: bool) -> bool:
        messages = prompt.messages
        recurs = read == self._highest and messages != self._highest_prompt
        if read > self._highest:
            self._highest, self._highest_prompt = read, messages
        if self._refuses or self._counts_are_real is False:
            return False
        if read < _SMALLEST_CEILING:  # No context is that small, but Ollama also drops whole messages.
            return len(messages) > 1 and _is_too_few(read, prompt)
        if read == self._ceiling or read < prompt.fewest:
            return True
        if context:
            return any(abs(read - ceiling) <= _KEPT_TOKENS for ceiling in (context, context // 2))
        is_round = read % 1024 <= 4 or 0 <= read - 512 <= 4
        is_highest = read == self._highest and read > self._fits
        if may_be_ollama:
            is_low = read < 0.7 * prompt.estimate
            return is_round or is_low or (is_highest and (recurs or self._ceiling is None))
        return is_highest and (is_round or recurs)

    async def _test(self, prompt: Prompt, read: int, context: int | None) -> bool:
        if self._counts_are_real is None:
            self._counts_are_real = await self._count("Hello.") not in (None, read)
        if not self._counts_are_real or self._refuses:
            return False
        if _is_too_few(read, prompt):
            return True
        if read != self._ceiling and read not in self._tested:
            words = 2 * read + 64
            counted = await self._count(" ".join(_FILLER[index % len(_FILLER)] for index in range(words)))
            self._tested.add(read)
            if counted and counted < words:
                self._ceiling = counted
            else:
                self._fits = counted or words
        # A ceiling at half the context is also the true count of a prompt that just has that length.
        is_half = self._highest > read or self._fits > read or (context or 0) > read + _KEPT_TOKENS
        return read == self._ceiling and not (is_half and prompt.estimate < 1.15 * read)


def _is_too_few(read: int, prompt: Prompt) -> bool:
    return read < 0.7 * prompt.fewest
