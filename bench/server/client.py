"""The chat client: one attempt at one request. Asking again is the caller's business.

async with ChatClient(address, "qwen3") as client:
    await client.describe()
    reply = await client.ask([{"role": "user", "content": "Hello."}], Settings())
"""

import asyncio
from collections.abc import AsyncGenerator, Callable, Collection, Sequence
from typing import Self

from bench.core.chat import Finish, Message, Reply, Settings
from bench.core.files import digest
from bench.server.address import Address
from bench.server.connections import BROKEN_CONNECTION, Connections
from bench.server.context import estimate_tokens, fewest_tokens
from bench.server.cuts import Cuts
from bench.server.describe import describe, list_models
from bench.server.draft import Draft, finish_of
from bench.server.endings import Endings
from bench.server.errors import BrokenReplyError, ServerError, TooLongError, UnavailableError
from bench.server.exchange import Ending, Exchanges
from bench.server.faults import BROKEN_STREAM_REMEDY, quote
from bench.server.info import ServerInfo
from bench.server.request import Request
from bench.server.software import LITELLM, LM_STUDIO, OLLAMA, remedies
from bench.server.stream import Chunk
from bench.server.timeout import DEFAULT_SILENCE_S
from bench.server.wire import Json, as_count

__all__ = ["DEFAULT_SILENCE_S", "ChatClient"]

_ROUND_TRIP_S = 5.0


class ChatClient:
    def __init__(self, address: Address, model: str, *, silence_s: float = DEFAULT_SILENCE_S) -> None:
        self.address = address
        self.model = model
        self.info = ServerInfo()
        self.dropped_fields: set[str] = set()
        """Optional fields that the server rejected, and that are no longer sent."""
        self._accepted_fields: set[str] = set()
        self._connections = Connections(address)
        self._exchanges = Exchanges(self._connections, silence_s)
        self._endings = Endings()
        self._cuts = Cuts(self._count_tokens)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._connections.close()

    async def list_models(self) -> list[str]:
        return await list_models(self._connections)

    async def describe(self) -> ServerInfo:
        """Check that the server is up and lists the model, and learn what it tells. Repeat after a fault."""
        info = await describe(self._connections, self.model)
        if info.context_size != self.info.context_size:
            self._cuts = Cuts(self._count_tokens)
        self.info = info
        return info

    async def ask(self, messages: Sequence[Message], settings: Settings) -> Reply:
        """A complete reply, or one of the errors of `bench.server.errors`."""
        body: Json = {
            "messages": list(messages),
            **settings.model_dump(include={"temperature", "seed", "max_tokens"}),
        }
        body |= settings.extra_body
        wanted = as_count(body["max_tokens"]) or settings.max_tokens
        if context := self.info.context_size:
            body["max_tokens"] = max(1, min(wanted, context - fewest_tokens(messages)))
        draft = Draft()
        ending = await self._send(body, draft.take, required=settings.extra_body.keys() - {"max_tokens"})
        finish = self._finish(messages, draft, ending)
        if finish is None:
            raise self._error(ending, messages, wanted)
        if await self._cuts.was_cut(messages, draft, self.info):
            read = f"{count:,} tokens" if (count := draft.usage.prompt_tokens) else "a part"
            cause = (
                f"The server at {self.address.url} read only {read} of the prompt, and cut the rest silently."
            )
            raise self._too_long(cause, max(estimate_tokens(messages), count or 0) + wanted)
        return draft.reply(self._within_context(draft) or finish)

    async def stream(self, body: Json) -> AsyncGenerator[Chunk, None]:
        """The chunks of the reply to `body`, which needs `messages`. It fails as `ask` does.

        Their times do not depend on how fast they are taken. To leave early, use `contextlib.aclosing`.
        """
        chunks: asyncio.Queue[Chunk | None] = asyncio.Queue()
        sending = asyncio.create_task(self._send(body, chunks.put_nowait))
        sending.add_done_callback(lambda _: chunks.put_nowait(None))
        try:
            while chunk := await chunks.get():
                yield chunk
        finally:
            sending.cancel()
            await asyncio.gather(sending, return_exceptions=True)
        ending = sending.result()
        if ending.complaint or ending.breach:
            raise self._error(ending, body["messages"], _most_tokens(body))

    async def round_trip_s(self) -> float | None:
        """How long the server takes to answer a request that costs it no work. None if it does not."""
        url = f"{self._connections.base}/chat/completions"
        try:
            async with asyncio.timeout(_ROUND_TRIP_S), self._connections.request("OPTIONS", url) as response:
                seconds = response.socket.read_at - response.socket.written_at
                await response.read()
        except (*BROKEN_CONNECTION, TimeoutError, UnavailableError):
            return None
        return seconds

    async def _send(
        self, body: Json, take: Callable[[Chunk], None], required: Collection[str] = ()
    ) -> Ending:
        defaults = {"model": self.model, "stream": True, "stream_options": {"include_usage": True}}
        request = Request(defaults | body, dropped=self.dropped_fields, required=required)
        while True:
            ending = await self._exchanges.run(request.body, _most_tokens(body), take)
            if ending.litellm_version and not self.info.software:
                self.info = self.info.model_copy(update={"software": LITELLM, "proxy": True})
            complaint = ending.complaint
            if complaint is None or ending.has_text:
                break
            if complaint.is_overflow:
                adapted = request.shrink_for(complaint)
            else:
                adapted = request.drop_for(complaint, self._accepted_fields)
            if not adapted:
                return ending
        # Only a request that then works shows that a field was to blame.
        if ending.has_text or ending.finish_reason:
            self.dropped_fields |= request.dropped
            self._accepted_fields |= request.body.keys()
        return ending

    async def _count_tokens(self, text: str) -> int | None:
        messages, draft = [Message(role="user", content=text)], Draft()
        async for chunk in self.stream({"messages": messages, "max_tokens": 1}):
            draft.take(chunk)
        return draft.usage.prompt_tokens

    def _finish(self, messages: Sequence[Message], draft: Draft, ending: Ending) -> Finish | None:
        """How the reply ended, or None if there is no reply."""
        if ending.complaint or ending.breach or not ending.finish_reason:
            if ending.complaint and ending.complaint.is_overflow and ending.has_text:
                return Finish.LENGTH
            return Finish.LOOP if self._endings.is_loop(digest(messages), draft, ending) else None
        finish = finish_of(ending.finish_reason)
        if finish is Finish.STOP and ending.litellm_version:
            return self._endings.behind_litellm(digest(messages), draft)
        return finish

    def _within_context(self, draft: Draft) -> Finish | None:
        """Cut off what was written after the context had filled: the server forgot the prompt to go on."""
        context, usage = self.info.context_size, draft.usage
        if self.info.software in (OLLAMA, LM_STUDIO) and context and usage.prompt_tokens:
            left = context - usage.prompt_tokens
            if 0 < left < (usage.completion_tokens or 0):
                draft.shorten(left)
                return Finish.LENGTH
        return None

    def _error(self, ending: Ending, messages: Sequence[Message], wanted: int) -> ServerError:
        complaint = ending.complaint
        if complaint and complaint.is_overflow:
            cause = (
                f"The prompt is too long for {self.address.url}: {quote(complaint.message, self.address)}."
            )
            if complaint.status == 413:
                return TooLongError(
                    cause, "Raise the proxy's limit on requests (nginx: client_max_body_size)."
                )
            return self._too_long(cause, (complaint.prompt_tokens or estimate_tokens(messages)) + wanted)
        if complaint:
            return complaint.error(self.address, self.info.software)
        breach = quote(
            ending.breach or "reported a finished reply, but its backend seems to have stopped early",
            self.address,
        )
        remedy = BROKEN_STREAM_REMEDY
        if ending.timed_out:
            remedy = "If it is just slow, raise --timeout or lower --concurrency."
        return BrokenReplyError(f"The server at {self.address.url} {breach}.", remedy)

    def _too_long(self, cause: str, needed_tokens: int) -> TooLongError:
        return TooLongError(cause, remedies(self.info.software).for_context(needed_tokens))


def _most_tokens(body: Json) -> int:
    return (
        as_count(body.get("max_completion_tokens"))
        or as_count(body.get("max_tokens"))
        or Settings().max_tokens
    )
