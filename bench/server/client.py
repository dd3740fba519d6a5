"""The chat client: one attempt at one request. Asking again is the caller's business."""

import json
import time
from collections.abc import AsyncGenerator, Sequence
from typing import Self

import httpx

from bench.chat import Finish, Message, Reply, Settings
from bench.server.address import Address
from bench.server.connections import Connections, read_body
from bench.server.describe import describe
from bench.server.errors import BrokenReplyError, TooLongError
from bench.server.faults import complaint_of_event, complaint_of_response
from bench.server.info import ServerInfo
from bench.server.repetition import repeats_a_token
from bench.server.software import remedies
from bench.server.stream import Chunk, StreamError, StreamParser
from bench.server.wire import Json, well_formed

DEFAULT_SILENCE_S = 300.0
_OPTIONAL = ("seed", "stream_options", "ignore_eos", "cache_prompt", "min_tokens")


class ChatClient:
    def __init__(self, address: Address, model: str, *, silence_s: float = DEFAULT_SILENCE_S) -> None:
        self.address = address
        self.model = model
        self.info = ServerInfo()
        self.dropped_fields: set[str] = set()
        self._silence_s = silence_s
        self._connections = Connections(address)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._connections.close()

    async def describe(self) -> ServerInfo:
        self.info = await describe(self._connections, self.model)
        return self.info

    async def ask(self, messages: Sequence[Message], settings: Settings) -> Reply:
        body = {"messages": messages, **settings.model_dump(exclude={"extra_body"}), **settings.extra_body}
        chunks: list[Chunk] = []
        try:
            async for chunk in self.stream(body):
                chunks.append(chunk)
            reason = next(chunk.finish_reason for chunk in chunks if chunk.finish_reason)
            finish = Finish.LENGTH if reason == "length" else Finish.STOP
        except BrokenReplyError:
            if not repeats_a_token([text for chunk in chunks if (text := chunk.content + chunk.reasoning)]):
                raise
            finish = Finish.LOOP
        usage = next((chunk.usage for chunk in reversed(chunks) if chunk.usage), None)
        return Reply(
            content=well_formed("".join(chunk.content for chunk in chunks)),
            reasoning=well_formed("".join(chunk.reasoning for chunk in chunks)),
            finish=finish,
            prompt_tokens=usage.prompt_tokens if usage else None,
            completion_tokens=usage.completion_tokens if usage else None,
            seconds=chunks[-1].arrived_at - chunks[-1].sent_at,
        )

    async def round_trip_s(self) -> float | None:
        url, start = f"{self._connections.base}/chat/completions", time.perf_counter()
        try:
            async with self._connections.request(url, method="OPTIONS", timeout={"connect": 5, "read": 5}):
                return time.perf_counter() - start
        except httpx.HTTPError:
            return None

    async def stream(self, body: Json) -> AsyncGenerator[Chunk, None]:
        body = {"model": self.model, "stream": True, "stream_options": {"include_usage": True}} | body
        url, finished = f"{self._connections.base}/chat/completions", False
        while True:
            body = {name: value for name, value in body.items() if name not in self.dropped_fields}
            parser = StreamParser(time.perf_counter())
            try:
                timeout = {"connect": 10, "read": self._silence_s}
                async with self._connections.request(
                    url, json.dumps(body).encode(), timeout=timeout
                ) as response:
                    if response.status_code == 200:
                        async for piece in response.aiter_bytes():
                            for chunk in parser.feed(piece, time.perf_counter()):
                                finished |= bool(chunk.finish_reason)
                                yield chunk
                        for chunk in parser.close():
                            finished |= bool(chunk.finish_reason)
                            yield chunk
                        if not finished:
                            raise BrokenReplyError("The stream ended with no finish reason.")
                        return
                    retry_after = response.headers.get("retry-after")
                    complaint = complaint_of_response(
                        response.status_code, await read_body(response), retry_after
                    )
            except httpx.HTTPError as error:
                raise BrokenReplyError(f"The connection broke ({type(error).__name__}).") from None
            except StreamError as error:
                complaint = complaint_of_event(error.payload or {"error": str(error)})
            if complaint.is_overflow:
                raise TooLongError(
                    complaint.quote(self.address), remedies(self.info.software).for_context(32768)
                )
            rejected = complaint.named_fields(name for name in _OPTIONAL if name in body)
            if complaint.in_stream or not rejected:
                raise complaint.error(self.address, self.info.software)
            self.dropped_fields.update(rejected)
