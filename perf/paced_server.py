"""A fake chat server whose rates are known, and which has the faults that mislead speed measurements.

with serving(Pace(generation=100, chunk_tokens=4)) as server:
    ...  # ask server.url
"""

import itertools
import json
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Literal

Json = dict[str, Any]

MODEL = "paced"
TEMPLATE_TOKENS = 24
_REPLY = re.findall(
    " [a-z]+", " the ferry left at dawn and a stranger in a heavy coat counted remarkable birds"
)
_SPIN_S = 0.001
_TOKEN = re.compile(r"\w{1,8}|[^\w\s]")


def count_tokens(text: str) -> int:
    return len(_TOKEN.findall(text))


@dataclass(frozen=True)
class Turn:
    """What is special about one request."""

    cached_tokens: int = 0
    reply_tokens: int | None = None
    status: int = 200
    breaks: bool = False


@dataclass(kw_only=True)
class Pace:
    """The first chunk leaves when the prompt is read, and each later one when its last token is made."""

    generation: float = 1000
    prompt: float = 100_000
    """Both in tokens/s."""
    chunk_tokens: int = 1
    first_chunk_tokens: int | None = None
    reasoning_tokens: int = 0
    reasoning_field: str = "reasoning_content"
    early_role: bool = False
    """A chunk with the role and no text leaves before the prompt is read."""
    delay_s: float = 0
    """The network's round trip, added to every response."""
    usage: bool = True
    reports_cache: bool = True
    buffered: bool = False
    context: int | None = None
    overflow: Literal["refuse", "cut", "halve"] = "refuse"
    slots: int | None = None
    props: Json | None = None
    """What it says about itself, in llama.cpp's form."""
    headers: dict[str, str] = field(default_factory=dict)
    rejects: tuple[str, ...] = ()
    """Request fields that it refuses."""
    model: str = MODEL
    book: str = ""
    count: Callable[[str], int] = count_tokens
    script: Callable[[int, int], Turn] = lambda number, prompt_tokens: Turn()


class PacedServer(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, pace: Pace) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.pace = pace
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests: list[Json] = []
        self.prompt_tokens: list[int] = []
        """Of each request, as counted here."""
        self.numbers = itertools.count()
        self.slots = threading.Semaphore(pace.slots) if pace.slots else nullcontext()


@contextmanager
def serving(pace: Pace) -> Iterator[PacedServer]:
    with PacedServer(pace) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def _wait_until(moment: float, *, exactly: bool) -> None:
    """Sleeping can overshoot by a fraction of a millisecond, so the moments that are timed are spun for."""
    time.sleep(max(0.0, moment - time.perf_counter() - (_SPIN_S if exactly else 0)))
    while time.perf_counter() < moment:
        pass


def _event(payload: Json | str) -> bytes:
    return f"data: {payload if isinstance(payload, str) else json.dumps(payload)}\n\n".encode()


def _delta(delta: Json, finish: str | None = None) -> bytes:
    return _event({"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]})


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: PacedServer

    def log_message(self, format: str, *args: object) -> None:
        pass

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def parse_request(self) -> bool:
        self._arrived_at = time.perf_counter() + self.server.pace.delay_s
        return super().parse_request()

    def do_OPTIONS(self) -> None:
        self._answer(200, "")

    def do_GET(self) -> None:
        pace = self.server.pace
        entry = {"id": pace.model, "object": "model", "owned_by": "llamacpp" if pace.props else "nobody"}
        pages: dict[str, Json | str | None] = {
            "/v1/models": {"object": "list", "data": [entry]},
            "/props": pace.props,
            "/book.txt": pace.book,
        }
        page = pages.get(self.path.partition("?")[0])
        self._answer(200 if page else 404, page or {"error": {"message": "not found"}})

    def do_POST(self) -> None:
        pace = self.server.pace
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path != "/v1/chat/completions":
            return self._refuse(404, "not found")
        if rejected := [name for name in pace.rejects if name in body]:
            return self._refuse(400, f"Unrecognized request argument supplied: {rejected[0]}")
        tokens = TEMPLATE_TOKENS + sum(pace.count(message["content"]) for message in body["messages"])
        turn = pace.script(next(self.server.numbers), tokens)
        self.server.requests.append(body)
        self.server.prompt_tokens.append(tokens)
        if turn.status != 200:
            return self._refuse(turn.status, "out of memory")
        if pace.context and tokens >= pace.context:
            if pace.overflow == "refuse":
                message = (
                    f"request ({tokens} tokens) exceeds the available context size ({pace.context} tokens)"
                )
                return self._refuse(400, message)
            tokens = pace.context if pace.overflow == "cut" else pace.context // 2
        with self.server.slots:
            if pace.slots:
                self._arrived_at = max(self._arrived_at, time.perf_counter())
            self._reply(body, tokens, turn)
        return None

    def _reply(self, body: Json, prompt_tokens: int, turn: Turn) -> None:
        pace = self.server.pace
        length = body["max_tokens"]
        if pace.context and pace.overflow == "refuse":
            length = min(length, pace.context - prompt_tokens)
        finish = "length" if turn.reply_tokens is None else "stop"
        length = length if turn.reply_tokens is None else turn.reply_tokens
        usage: Json = {"prompt_tokens": prompt_tokens, "completion_tokens": length}
        if pace.reports_cache:
            usage["prompt_tokens_details"] = {"cached_tokens": turn.cached_tokens}
        if not body.get("stream"):
            message = {"role": "assistant", "content": "Paris"}
            self._answer(200, {"choices": [{"message": message, "finish_reason": finish}], "usage": usage})
            return

        first_at = self._arrived_at + (prompt_tokens - turn.cached_tokens) / pace.prompt
        events = [(self._arrived_at if pace.early_role else first_at, _delta({"role": "assistant"}))]
        events += [(first_at + after_s, event) for after_s, event in self._text_events(length)]
        ending = [] if turn.breaks else [_delta({}, finish)]
        if pace.usage and "stream_options" in body:
            ending.append(_event({"choices": [], "usage": usage}))
        events += [(events[-1][0], event) for event in (*ending, _event("[DONE]"))]
        if pace.buffered:
            events = [(events[-1][0], event) for _, event in events]
        self._stream(events, timed=(first_at, events[-1][0]))

    def _text_events(self, length: int) -> Iterator[tuple[float, bytes]]:
        pace = self.server.pace
        first = min(pace.first_chunk_tokens or pace.chunk_tokens, length)
        ends = [*range(first, length, pace.chunk_tokens), length] if length else []
        for start, end in itertools.pairwise([0, *ends]):
            text = "".join(_REPLY[index % len(_REPLY)] for index in range(start, end))
            name = pace.reasoning_field if start < pace.reasoning_tokens else "content"
            yield (end - first) / pace.generation, _delta({name: text})

    def _stream(self, events: list[tuple[float, bytes]], timed: tuple[float, float]) -> None:
        self._start(200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        for moment, together in itertools.groupby(events, key=lambda event: event[0]):
            framed = b"".join(b"%x\r\n%s\r\n" % (len(event), event) for _, event in together)
            _wait_until(moment, exactly=moment in timed)
            self.wfile.write(framed)
        self.wfile.write(b"0\r\n\r\n")

    def _refuse(self, status: int, message: str) -> None:
        self._answer(status, {"error": {"message": message}})

    def _answer(self, status: int, content: Json | str) -> None:
        kind = "text/plain; charset=utf-8" if isinstance(content, str) else "application/json"
        data = (content if isinstance(content, str) else json.dumps(content)).encode()
        self._start(status, {"Content-Type": kind, "Content-Length": str(len(data))})
        self.wfile.write(data)

    def _start(self, status: int, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in (headers | self.server.pace.headers).items():
            self.send_header(name, value)
        if self.server.pace.delay_s:
            _wait_until(self._arrived_at, exactly=True)
        self.end_headers()
