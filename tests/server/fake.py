"""A server on a real socket that sends exactly the bytes that a test asks for."""

import asyncio
import json
import socket
import socketserver
import struct
import threading
import time
from dataclasses import dataclass, field

from bench.core.chat import Settings
from bench.server.address import parse_address
from bench.server.client import ChatClient

CHAT = "/v1/chat/completions"
HELLO = [{"role": "user", "content": "Hello there."}]
DONE = b"data: [DONE]\n\n"
CLOSE = object()
"""In a body: close the connection there."""
RESET = object()
HANG = object()


@dataclass
class Answer:
    """`body` is JSON, bytes, or an iterable of bytes, pauses in seconds and the marks above."""

    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)


@dataclass
class Seen:
    method: str
    target: str
    headers: dict
    body: object


def event(value):
    return f"data: {json.dumps(value)}\n\n".encode()


def delta(content=None, *, finish=None, **more):
    return event({"choices": [{"index": 0, "delta": {"content": content, **more}, "finish_reason": finish}]})


def usage(prompt, completion, **more):
    return event({"choices": [], "usage": {"prompt_tokens": prompt, "completion_tokens": completion, **more}})


def reply(*pieces, finish="stop", prompt_tokens=3):
    return Answer([*map(delta, pieces), delta(finish=finish), usage(prompt_tokens, len(pieces)), DONE])


def error(status, message, **headers):
    return Answer({"error": {"message": message}}, status, headers)


def in_turn(*answers):
    """A route that gives these answers, and then the last one again."""
    left = list(answers)
    return lambda _: left.pop(0) if len(left) > 1 else left[0]


class _Handler(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        self.server.connections += 1
        try:
            while (line := self.rfile.readline()) and self._serve(*line.decode().split()[:2]):
                pass
        except (OSError, UnicodeDecodeError, TypeError):
            pass  # the client left, or does not speak plain HTTP

    def _serve(self, method, target):
        lines = iter(lambda: self.rfile.readline().decode().strip(), "")
        headers = {name.lower(): value for name, _, value in (line.partition(": ") for line in lines)}
        body = json.loads(self.rfile.read(int(headers.get("content-length", 0))) or "null")
        self.server.seen.append(Seen(method, target, headers, body))
        routes = self.server.routes
        answer = routes.get(target) or routes.get(target.partition("?")[0]) or Answer(b"not found", 404)
        answer = answer(body) if callable(answer) else answer
        if not isinstance(answer, Answer):
            return self._send([answer], head=False)
        head = "".join(f"{name.replace('_', '-')}: {value}\r\n" for name, value in answer.headers.items())
        self.wfile.write(f"HTTP/1.1 {answer.status} X\r\n{head}Transfer-Encoding: chunked\r\n\r\n".encode())
        body = json.dumps(answer.body).encode() if isinstance(answer.body, dict) else answer.body
        return self._send([body] if isinstance(body, bytes) else body, head=True)

    def _send(self, parts, *, head):
        for part in parts:
            if part is HANG:
                self.rfile.read(1)
            if part is RESET:
                self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                self.connection.close()
            if part in (CLOSE, RESET, HANG):
                return False
            if isinstance(part, float):
                time.sleep(part)
            elif part:
                self.wfile.write(b"%x\r\n%s\r\n" % (len(part), part) if head else part)
        if head:
            self.wfile.write(b"0\r\n\r\n")
        return head


class Fake(socketserver.ThreadingTCPServer):
    """`routes` maps a path to an `Answer`, to raw bytes or a mark, or to a function of the request's JSON."""

    daemon_threads = True
    request_queue_size = 512

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.port = self.server_address[1]
        self.url = f"http://127.0.0.1:{self.port}/v1"
        self.routes = {"/v1/models": Answer({"data": [{"id": "m"}]}), CHAT: reply("Hi", ".")}
        self.seen = []
        self.connections = 0
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        self.shutdown()
        self.server_close()

    def shutdown_request(self, request):
        self.close_request(request)

    @property
    def asked(self):
        return [seen.body for seen in self.seen if seen.method == "POST" and seen.target.startswith(CHAT)]

    def use(self, work, **options):
        return use(self.url, work, **options)

    def ask(self, messages=HELLO, *, silence_s=60, **settings):
        return self.use(lambda client: client.ask(messages, Settings(**settings)), silence_s=silence_s)


def use(url, work, *, model="m", key=None, describe=True, **options):
    """Run the coroutine function `work` with a client."""

    async def run():
        async with ChatClient(parse_address(url, key), model, **options) as client:
            if describe:
                await client.describe()
            return await work(client)

    return asyncio.run(run())


def describe(url, model="m", key=None):
    return use(url, lambda client: client.describe(), model=model, key=key, describe=False)


def user(text):
    return [{"role": "user", "content": text}]
