"""A scripted model behind a real socket, with llama.cpp's manners: known answers, times and faults."""

import asyncio
import json
import socket
import struct
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Self

_LOOPBACK = "127.0.0.1"
_REFUSALS: dict[str, tuple[int, str]] = {
    "400": (400, "The request was filtered"),
    "401": (401, "Invalid API Key"),
    "429": (429, "Too many requests"),
    "500": (500, "Internal error"),
    "502": (502, "Bad gateway"),
    "loading": (503, "Loading model"),
    "too_long": (400, "request (9000 tokens) exceeds the available context size (8192 tokens)"),
}
_STREAM_ERRORS = {"error_event": "Compute error", "crowded": "Context size has been exceeded."}


@dataclass(frozen=True)
class Script:
    """What to do with one request."""

    content: str = ""
    reasoning: str = ""
    finish: str = "stop"
    chunks: int = 1
    """Filler chunks come first, and `content` is the last."""
    seconds: float = 0
    """The time for which the request holds a slot."""
    fault: str | None = None
    """A key of `_REFUSALS` or `_STREAM_ERRORS`, or `html`, `reset` or `no_finish`."""
    retry_after_s: int | None = None


@dataclass
class Request:
    body: dict[str, Any]
    arrived_at: float = field(default_factory=time.monotonic)
    answered_at: float | None = None
    work_s: float = 0

    @property
    def prompt(self) -> str:
        return str(self.body["messages"][-1]["content"])


class FakeModel:
    """Serves the model `fake` from a thread of its own, while it is used as a context manager."""

    def __init__(
        self,
        script: Callable[[Request], Script],
        *,
        slots: int = 4,
        weights: str = "fake-Q8_0.gguf",
        port: int = 0,
    ) -> None:
        self.script = script
        self.slots = slots
        self.weights = weights
        self.port = port
        self.context_size = 65536
        self.loading = False
        self.requests: list[Request] = []
        self.active = self.most_active = 0

    @property
    def url(self) -> str:
        return f"http://{_LOOPBACK}:{self.port}/v1"

    def __enter__(self) -> Self:
        listener = socket.create_server((_LOOPBACK, self.port), backlog=2048)
        self.port = listener.getsockname()[1]
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve(listener)), daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.join()

    async def _serve(self, listener: socket.socket) -> None:
        self._free = asyncio.Semaphore(self.slots)
        server = await asyncio.start_server(self._converse, sock=listener, backlog=2048)
        while not self._stopping.is_set():
            await asyncio.sleep(0.02)
        server.close()

    async def _converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        try:
            with suppress(asyncio.IncompleteReadError, asyncio.CancelledError, ConnectionError):
                while not writer.is_closing():
                    start, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().lower().split("\r\n")
                    headers = dict(line.split(": ", 1) for line in lines if line)
                    body = await reader.readexactly(int(headers.get("content-length", 0)))
                    if self.loading:
                        _refuse(writer, Script(fault="loading"))
                    elif "/chat/completions" in start and body:
                        await self._chat(Request(json.loads(body)), writer)
                    else:
                        self._describe(start.split()[1], writer)
        finally:
            writer.transport.abort()

    def _describe(self, path: str, writer: asyncio.StreamWriter) -> None:
        meta = {"n_params": 1000, "size": sum(self.weights.encode())}
        pages = {
            "/v1/models": {"data": [{"id": "fake", "owned_by": "llamacpp", "meta": meta}]},
            "/props": {
                "default_generation_settings": {"n_ctx": self.context_size},
                "total_slots": self.slots,
                "model_path": f"/models/{self.weights}",
                "build_info": "b1",
            },
        }
        page = pages.get(path.partition("?")[0])
        _respond(writer, 200 if page else 404, json.dumps(page or {"error": {"message": "File Not Found"}}))

    async def _chat(self, request: Request, writer: asyncio.StreamWriter) -> None:
        self.requests.append(request)
        script = self.script(request)
        if script.fault in _REFUSALS:
            return _refuse(writer, script)
        if script.fault == "html":
            return _respond(writer, 200, "<html><body>The answer is (A).</body></html>", "text/html")
        self.active += 1
        self.most_active = max(self.most_active, self.active)
        try:
            async with self._free:
                await (_stream if request.body.get("stream") else _send_whole)(request, script, writer)
        finally:
            self.active -= 1
        if script.fault is None:
            request.answered_at, request.work_s = time.monotonic(), script.seconds
        return None


def _respond(
    writer: asyncio.StreamWriter, status: int, body: str, kind: str = "application/json", more: str = ""
) -> None:
    data = body.encode()
    head = f"HTTP/1.1 {status} -\r\nContent-Type: {kind}\r\nContent-Length: {len(data)}\r\n{more}\r\n"
    writer.write(head.encode() + data)


def _refuse(writer: asyncio.StreamWriter, script: Script) -> None:
    status, message = _REFUSALS[script.fault or ""]
    wait = "" if script.retry_after_s is None else f"Retry-After: {script.retry_after_s}\r\n"
    _respond(writer, status, json.dumps({"error": {"code": status, "message": message}}), more=wait)


def _usage(request: Request, script: Script) -> dict[str, int]:
    return {
        "prompt_tokens": len(json.dumps(request.body["messages"])) // 3 + 30,
        "completion_tokens": script.chunks,
    }


def _filler(number: int) -> str:
    return f"w{number} "


async def _send_whole(request: Request, script: Script, writer: asyncio.StreamWriter) -> None:
    await asyncio.sleep(script.seconds)
    message = {
        "role": "assistant",
        "content": "".join(map(_filler, range(1, script.chunks))) + script.content,
    }
    choice = {"index": 0, "message": message, "finish_reason": script.finish}
    _respond(writer, 200, json.dumps({"choices": [choice], "usage": _usage(request, script)}))


async def _stream(request: Request, script: Script, writer: asyncio.StreamWriter) -> None:
    def send(data: str) -> None:
        event = f"data: {data}\n\n".encode()
        if writer.is_closing():
            raise ConnectionResetError
        writer.write(b"%x\r\n%b\r\n" % (len(event), event))

    def delta(finish: str | None = None, **fields: str) -> None:
        choice = {"index": 0, "delta": fields, "finish_reason": finish}
        send(
            json.dumps(
                {"id": "chatcmpl-0", "object": "chat.completion.chunk", "model": "fake", "choices": [choice]}
            )
        )

    writer.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n")
    started = time.monotonic()
    delta(role="assistant", reasoning_content=script.reasoning)
    for number in range(1, script.chunks + 1):
        await asyncio.sleep(started + script.seconds * number / script.chunks - time.monotonic())
        delta(content=script.content if number == script.chunks else _filler(number))
        await writer.drain()
    if script.fault == "reset":
        writer.get_extra_info("socket").setsockopt(
            socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0)
        )
        return writer.transport.abort()
    if script.fault in _STREAM_ERRORS:
        send(json.dumps({"error": {"code": 500, "message": _STREAM_ERRORS[script.fault]}}))
    elif script.fault != "no_finish":
        delta(script.finish)
        send(json.dumps({"choices": [], "usage": _usage(request, script)}))
        send("[DONE]")
    return writer.write(b"0\r\n\r\n")
