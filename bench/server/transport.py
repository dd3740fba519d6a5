"""HTTP to one server, by httpx: credentials, reused connections, and when each request left."""

import os
import socket
import ssl
import time
from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterator
from contextlib import aclosing, asynccontextmanager
from functools import cache
from typing import Any

import httpx

from bench import __version__
from bench.core.errors import InputError
from bench.server.address import Address, loopback_host
from bench.server.errors import UnavailableError

BROKEN_CONNECTION = httpx.RequestError
MAX_BODY_BYTES = 16 * 2**20

_TIMEOUT = httpx.Timeout(None, connect=10)
_LIMITS = httpx.Limits(keepalive_expiry=2)
"""Well under the 5 s after which llama.cpp and uvicorn close an idle connection."""
_CROSSING_S = 1.0


class Response:
    """One request as it goes on. Times are from `time.perf_counter()`."""

    http: httpx.Response

    def __init__(self, on_connect: Callable[[], None] | None) -> None:
        self.sent_at = self.head_at = 0.0
        self.connected = False
        """A new connection had to be opened."""
        self._on_connect = on_connect

    async def trace(self, event: str, _: Any) -> None:
        if event.endswith("connect_tcp.complete"):
            self.connected = True
            if self._on_connect:
                self._on_connect()
        elif event.endswith("send_request_body.started"):
            self.sent_at = time.perf_counter()
        elif event.endswith("receive_response_headers.complete"):
            self.head_at = time.perf_counter()

    def pieces(self) -> AsyncIterable[bytes]:
        """The body as it arrives. Where there is nothing to unpack, that step is skipped for speed."""
        stream = self.http.stream
        if isinstance(stream, httpx.AsyncByteStream) and "content-encoding" not in self.http.headers:
            return stream
        return self.http.aiter_bytes()

    async def read(self) -> bytes:
        """The body, or its start if it is endless."""
        body = bytearray()
        async for piece in self.http.aiter_bytes():
            body += piece
            if len(body) > MAX_BODY_BYTES:
                break
        return bytes(body)


class Transport:
    def __init__(self, address: Address, *, follows_redirects: bool = True) -> None:
        self.address = address
        self.base = address.url
        """Where the OpenAI-style endpoints are."""
        self._follows_redirects = follows_redirects
        # httpx visits all of a client's connections for every request, so each client gets just one.
        self._idle: list[httpx.AsyncClient] = []

    async def aclose(self) -> None:
        while self._idle:
            await self._idle.pop().aclose()

    @asynccontextmanager
    async def request(
        self, method: str, url: str, body: bytes | None = None, on_connect: Callable[[], None] | None = None
    ) -> AsyncIterator[Response]:
        """Raises `UnavailableError` if nothing could be sent, and `BROKEN_CONNECTION` after that."""
        client, response = self._idle.pop() if self._idle else self._client(), Response(on_connect)
        if self.address.query:
            url += f"{'&' if '?' in url else '?'}{self.address.query}"
        headers = {} if body is None else {"Content-Type": "application/json"}
        request = client.build_request(
            method, url, content=body, headers=headers, extensions={"trace": response.trace}
        )
        if self.address.local and (host := loopback_host()):
            request.extensions["sni_hostname"] = request.url.host
            request.url = request.url.copy_with(host=host)
        try:
            async with aclosing(await self._send(client, request, response)) as response.http:
                yield response
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            raise self._unreachable(error) from None
        finally:
            self._idle.append(client)

    async def _send(
        self, client: httpx.AsyncClient, request: httpx.Request, ours: Response
    ) -> httpx.Response:
        started = time.monotonic()
        try:
            response = await client.send(request, stream=True)
        except (httpx.ReadError, httpx.WriteError, httpx.RemoteProtocolError):
            # A server may close a kept connection just as a request sets out, which it then never sees.
            if ours.connected or time.monotonic() - started > _CROSSING_S:
                raise
            response = await client.send(request, stream=True)
        # A 301 or 302 would turn a POST into a GET. That is left for the caller to report.
        if self._follows_redirects and (moved := response.next_request) and moved.method == request.method:
            await response.aclose()
            response = await client.send(moved, stream=True, follow_redirects=True)
        return response

    def _client(self) -> httpx.AsyncClient:
        headers = {"User-Agent": f"bench/{__version__}", "Accept-Encoding": "identity"}
        if self.address.authorization:
            headers["Authorization"] = self.address.authorization
        try:
            return httpx.AsyncClient(
                headers=headers,
                timeout=_TIMEOUT,
                limits=_LIMITS,
                verify=_tls(self.base.startswith("https") or not self.address.local),
                trust_env=not self.address.local,  # Loopback never goes through a proxy.
            )
        except (ValueError, ImportError, httpx.InvalidURL):
            raise InputError(
                "The proxy that the environment names is not an HTTP proxy's URL.",
                "Mend HTTP_PROXY, HTTPS_PROXY or ALL_PROXY, or set NO_PROXY=* to use none.",
            ) from None

    def _unreachable(self, error: Exception) -> UnavailableError:
        reason, remedy = str(error) or "no connection", "Start it, or check --base-url."
        for cause in _causes(error):
            match cause:
                case ssl.SSLCertVerificationError(verify_message=reason):
                    remedy = "To trust its certificate, set SSL_CERT_FILE to the issuer's PEM file."
                case ssl.SSLError():
                    reason, remedy = "it does not speak TLS", "Try http:// in --base-url."
                case socket.gaierror():
                    reason, remedy = "unknown host name", "Check --base-url."
                case httpx.ConnectTimeout():
                    reason, remedy = "timed out", "Check --base-url, and any firewall on the way."
                case OSError(errno=int(number)):
                    reason = os.strerror(number).lower()
                case _:
                    continue
            break
        if not self.address.local and any(name.lower().endswith("_proxy") for name in os.environ):
            remedy += " The environment names a proxy: to go direct, add the server's host to NO_PROXY."
        return UnavailableError(
            f"Cannot reach the server at {self.address.url} ({self.address.redact(reason)}).", remedy
        )


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        group = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
        error = group[0] if group else error.__cause__ or error.__context__


@cache
def _tls(is_needed: bool) -> ssl.SSLContext:
    """Loading the system's certificates and certifi's takes tens of milliseconds, so it is seldom done."""
    if not is_needed:
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context = httpx.create_ssl_context(trust_env=False)
    context.load_default_certs()
    return context
