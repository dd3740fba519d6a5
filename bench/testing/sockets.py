"""HTTP on a real socket, sending exactly the bytes that a route asks for, at the moments that it names."""

import asyncio
import json
import socket
import ssl
import struct
import threading
import time
from collections.abc import AsyncGenerator, Callable, Iterable
from concurrent.futures import Future
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from enum import Enum, auto
from inspect import isawaitable
from typing import Any, NamedTuple, Self

_LOOPBACK = "127.0.0.1"
_SPIN_S = 0.002


class Break(Enum):
    """Ends the connection at this place in a body."""

    CLOSE = auto()
    RESET = auto()
    HANG = auto()
    """Send nothing more, until the client leaves."""


class At(NamedTuple):
    """In a body: wait until this moment of `time.monotonic()`."""

    moment: float
    exactly: bool = False
    """Sleeping can overshoot by a millisecond, so a moment that is timed is spun for."""


Part = bytes | float | At | Break
"""Bytes are sent as one chunk, and a float is a pause in seconds."""


@dataclass
class Answer:
    body: dict[str, Any] | bytes | Iterable[Part] | AsyncGenerator[Part, None]
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)


@dataclass
class Seen:
    method: str
    target: str
    headers: dict[str, str]
    body: Any


class HttpServer:
    """Serves from a thread of its own, while it is used as a context manager.

    `routes` maps a path to an `Answer`, to a `Break`, or to raw bytes after which the connection closes.
    A route can also be a function, or a coroutine function, that makes one of those from the request's JSON.
    """

    def __init__(self, *, port: int = 0, tls: ssl.SSLContext | None = None) -> None:
        self.port = port
        self.routes: dict[str, Any] = {}
        self.headers: dict[str, str] = {}
        """Added to every answer."""
        self.delay_s = 0.0
        """The network's round trip, added to every answer."""
        self.seen: list[Seen] = []
        self.connections = 0
        self._tls = tls
        self._open: dict[asyncio.Task[Any], asyncio.StreamWriter] = {}

    @property
    def url(self) -> str:
        return f"{'https' if self._tls else 'http'}://{_LOOPBACK}:{self.port}/v1"

    def __enter__(self) -> Self:
        listener = socket.create_server((_LOOPBACK, self.port), backlog=2048)
        self.port = listener.getsockname()[1]
        started = threading.Event()
        self._thread = threading.Thread(
            target=asyncio.run, args=[self._serve(listener, started)], daemon=True
        )
        self._thread.start()
        started.wait()
        return self

    def __exit__(self, *_: object) -> None:
        if self._thread.is_alive():  # A test may have stopped it already.
            self._loop.call_soon_threadsafe(self._stopping.set)
        self._thread.join()

    def drop_connections(self, then: Callable[[], object] = lambda: None) -> None:
        """Break every open connection, and call `then` before another request is read."""
        done: Future[object] = Future()

        def drop() -> None:
            for task, writer in self._open.items():
                writer.transport.abort()
                task.cancel()
            done.set_result(then())

        if threading.current_thread() is self._thread:
            drop()
        else:
            self._loop.call_soon_threadsafe(drop)
        done.result()

    def route(self, request: Seen) -> Any:
        path = request.target.partition("?")[0]
        return self.routes.get(request.target) or self.routes.get(path) or Answer(b"not found", 404)

    async def _serve(self, listener: socket.socket, started: threading.Event) -> None:
        self._loop, self._stopping = asyncio.get_running_loop(), asyncio.Event()
        server = await asyncio.start_server(self._converse, sock=listener, backlog=2048, ssl=self._tls)
        started.set()
        await self._stopping.wait()
        self._loop.remove_reader(listener)
        await asyncio.sleep(0.005)  # Connections that were just accepted must open before they can be closed.
        server.close()

    async def _converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        task = asyncio.current_task()
        assert task is not None
        self._open[task] = writer
        self.connections += 1
        try:
            with suppress(asyncio.IncompleteReadError, asyncio.CancelledError, OSError, UnicodeDecodeError):
                writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                writer.transport.set_write_buffer_limits(1)  # So nothing is unsent when it is closed.
                while await self._answer(reader, writer):
                    pass
        finally:
            del self._open[task]
            writer.transport.abort()

    async def _answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> bool:
        """Serve one request. False if the connection ends with it."""
        start, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
        arrived_at = time.monotonic() + self.delay_s
        headers = {name.lower(): value for name, _, value in (line.partition(": ") for line in lines)}
        body = json.loads(await reader.readexactly(int(headers.get("content-length", 0))) or "null")
        method, target, _ = start.split()
        self.seen.append(Seen(method, target, headers, body))
        answer = self.route(self.seen[-1])
        answer = answer(body) if callable(answer) else answer
        answer = await answer if isawaitable(answer) else answer
        if not isinstance(answer, Answer):
            await _send(Answer([answer]), reader, writer, framed=False)
            return False
        fields = {"Transfer-Encoding": "chunked"} | answer.headers | self.headers
        head = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
        if self.delay_s:
            await _wait(arrived_at, exactly=True)
        writer.write(f"HTTP/1.1 {answer.status} -\r\n{head}\r\n".encode())
        return await _send(answer, reader, writer, framed=True)


async def _parts(body: dict[str, Any] | bytes | Iterable[Part]) -> AsyncGenerator[Part, None]:
    body = json.dumps(body).encode() if isinstance(body, dict) else body
    for part in [body] if isinstance(body, bytes) else body:
        yield part


async def _send(
    answer: Answer, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, *, framed: bool
) -> bool:
    async with aclosing(
        answer.body if isinstance(answer.body, AsyncGenerator) else _parts(answer.body)
    ) as parts:
        async for part in parts:
            if writer.is_closing():
                return False
            if isinstance(part, bytes):
                writer.write(b"%x\r\n%b\r\n" % (len(part), part) if framed and part else part)
                await writer.drain()
            elif isinstance(part, At):
                await _wait(part.moment, exactly=part.exactly)
            elif isinstance(part, Break):
                if part is Break.HANG:
                    await reader.read(1)
                elif part is Break.RESET:
                    linger = struct.pack("ii", 1, 0)
                    writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
                return False
            else:
                await asyncio.sleep(part)
    if framed:
        writer.write(b"0\r\n\r\n")
    return framed


async def _wait(moment: float, *, exactly: bool) -> None:
    await asyncio.sleep(moment - time.monotonic() - (_SPIN_S if exactly else 0))
    while exactly and time.monotonic() < moment:
        pass
