"""HTTP to one server: proxies, credentials, and connections that are reused."""

import os
import socket
import ssl
import time
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from functools import cache
from urllib.parse import quote, unquote, urlsplit

import httpcore

from bench import __version__
from bench.core.errors import InputError
from bench.server.address import Address
from bench.server.errors import UnavailableError
from bench.server.sockets import Socket, Sockets

BROKEN_CONNECTION = (httpcore.NetworkError, httpcore.ProtocolError)
MAX_BODY_BYTES = 16 * 2**20

_CONNECT_S = 10.0
_KEEP_S = 2.0
"""Well under the 5 s after which llama.cpp and uvicorn close an idle connection."""
_CROSSING_S = 1.0
_URL_MARKS = "%/:?=&@+,;"


class Response:
    def __init__(self, response: httpcore.Response) -> None:
        self.status = response.status
        self.headers = {
            name.decode("latin-1").lower(): text.decode("latin-1") for name, text in response.headers
        }
        self.socket: Socket = response.extensions["network_stream"]
        self.pieces = response.aiter_stream()

    async def read(self) -> bytes:
        """The body, or its start if it is endless."""
        body = bytearray()
        async for piece in self.pieces:
            body += piece
            if len(body) > MAX_BODY_BYTES:
                break
        return bytes(body)


class Connections:
    def __init__(self, address: Address) -> None:
        self.address = address
        self.base = address.url
        """Where the OpenAI-style endpoints are."""
        self._proxy = _proxy(address)
        self._sockets = Sockets()
        self._host = urlsplit(address.url).netloc.encode("idna").decode()
        self._headers = {
            "Host": self._host,
            "User-Agent": f"bench/{__version__}",
            "Accept-Encoding": "identity",
        }
        if address.authorization:
            self._headers["Authorization"] = address.authorization
        # A pool visits all its connections for every request. So each holds just one.
        self._idle: list[httpcore.AsyncConnectionPool] = []

    @property
    def root(self) -> str:
        """Where the server's own endpoints are."""
        return self.base.removesuffix("/v1")

    async def close(self) -> None:
        while self._idle:
            await self._idle.pop().aclose()

    @asynccontextmanager
    async def request(self, method: str, url: str, body: bytes | None = None) -> AsyncIterator[Response]:
        """Raises `UnavailableError` if nothing could be sent, and one of `BROKEN_CONNECTION` after that."""
        parts = urlsplit(url)
        query = "&".join(filter(None, (parts.query, self.address.query)))
        target = quote(f"{parts.path}?{query}" if query else parts.path, safe=_URL_MARKS)
        headers = [*self._headers.items()]
        if body is not None:
            headers += [("Content-Type", "application/json"), ("Content-Length", str(len(body)))]
        request = httpcore.Request(
            method,
            f"{parts.scheme}://{self._host}{target}",
            headers=headers,
            content=body,
            extensions={"timeout": {"connect": _CONNECT_S}},
        )
        pool = self._idle.pop() if self._idle else self._pool()
        try:
            async with aclosing(await _send(pool, request)) as response:
                yield Response(response)
        except (httpcore.ConnectError, httpcore.ProxyError) as error:
            raise self._unreachable(error) from None
        finally:
            self._idle.append(pool)

    def _pool(self) -> httpcore.AsyncConnectionPool:
        return httpcore.AsyncConnectionPool(
            ssl_context=_tls() if self.base.startswith("https") else None,
            proxy=self._proxy,
            keepalive_expiry=_KEEP_S,
            network_backend=self._sockets,
        )

    def _unreachable(self, error: Exception) -> UnavailableError:
        reason, remedy = "no connection", "Start it, or check --base-url."
        match error.args[0]:
            case ssl.SSLCertVerificationError(verify_message=reason):
                remedy = "To trust its certificate, set SSL_CERT_FILE to the issuer's PEM file."
            case ssl.SSLError():
                reason, remedy = "it does not speak TLS", "Try http:// in --base-url."
            case socket.gaierror():
                reason, remedy = "unknown host name", "Check --base-url."
            case TimeoutError():
                reason, remedy = "timed out", "Check --base-url, and any firewall on the way."
            case OSError(errno=int(number)):
                reason = os.strerror(number).lower()
            case str(reason):
                pass
        if self._proxy:
            remedy += (
                " It is reached through the environment's proxy: to go direct, add its host to NO_PROXY."
            )
        return UnavailableError(
            f"Cannot reach the server at {self.address.url} ({self.address.redact(reason)}).", remedy
        )


async def _send(pool: httpcore.AsyncConnectionPool, request: httpcore.Request) -> httpcore.Response:
    is_reused, started = bool(pool.connections), time.monotonic()
    try:
        return await pool.handle_async_request(request)
    except BROKEN_CONNECTION:
        # A server may close a kept connection just as a request sets out, which it then never sees.
        if not is_reused or time.monotonic() - started > _CROSSING_S:
            raise
    return await pool.handle_async_request(request)


@cache
def _tls() -> ssl.SSLContext:
    """Loading the certificates takes tens of milliseconds, so it is done once."""
    import certifi

    context = ssl.create_default_context()
    context.load_verify_locations(certifi.where())
    return context


def _proxy(address: Address) -> httpcore.Proxy | None:
    """The proxy that the environment names. Loopback never goes through one."""
    if address.local or not any(name.lower().endswith("_proxy") for name in os.environ):
        return None
    from urllib.request import getproxies, proxy_bypass

    server, proxies = urlsplit(address.url), getproxies()
    named = proxies.get(server.scheme) or proxies.get("all")
    if not named or proxy_bypass(server.netloc):
        return None
    try:
        parts = urlsplit(named if "://" in named else f"http://{named}")
        if parts.scheme in ("http", "https") and parts.hostname:
            login = (
                (unquote(parts.username).encode(), unquote(parts.password or "").encode())
                if parts.username
                else None
            )
            return httpcore.Proxy(f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}", auth=login)
    except (ValueError, TypeError):
        pass
    raise InputError(
        "The proxy that the environment names is not an HTTP proxy's URL.",
        f"Mend HTTP_PROXY, HTTPS_PROXY or ALL_PROXY, or add {server.hostname} to NO_PROXY.",
    )
