"""HTTP to one server: routing, credentials, and connections that are reused."""

import os
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache
from typing import Any
from urllib.parse import urlsplit

import httpx

from bench import __version__
from bench.errors import InputError
from bench.server.address import Address, loopback_host
from bench.server.errors import UnavailableError

_CONNECT_S = 10.0
MAX_BODY_BYTES = 16 * 2**20


@cache
def _tls(needed: bool) -> ssl.SSLContext:
    """Loading the certificates takes tens of milliseconds, so do it once, and not for plain HTTP."""
    return httpx.create_ssl_context() if needed else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def _proxy(address: Address) -> str | None:
    if address.local or not any(name.lower().endswith("_proxy") for name in os.environ):
        return None
    from urllib.request import getproxies, proxy_bypass

    parts, proxies = urlsplit(address.url), getproxies()
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(parts.netloc):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


class Connections:
    def __init__(self, address: Address) -> None:
        self.address = address
        self.base = address.url
        """Where the OpenAI-style endpoints are."""
        self._proxy = _proxy(address)
        self._headers = {"User-Agent": f"bench/{__version__}", "Accept-Encoding": "identity"}
        if address.authorization:
            self._headers["Authorization"] = address.authorization
        # httpx's own pool visits every connection for every request. So each transport holds just one.
        self._idle: list[httpx.AsyncHTTPTransport] = []

    @property
    def root(self) -> str:
        """Where the server's own endpoints are."""
        return self.base.removesuffix("/v1")

    async def close(self) -> None:
        while self._idle:
            await self._idle.pop().aclose()

    @asynccontextmanager
    async def request(
        self, url: str, body: bytes | None = None, *, method: str | None = None, **extensions: Any
    ) -> AsyncIterator[httpx.Response]:
        target = httpx.URL(f"{url}?{self.address.query}" if self.address.query else url)
        headers = self._headers | {"Host": target.netloc.decode()}
        if self.address.local and (host := loopback_host()):
            extensions["sni_hostname"] = target.host
            target = target.copy_with(host=host)
        if body is not None:
            headers["Content-Type"] = "application/json"
        request = httpx.Request(
            method or ("GET" if body is None else "POST"),
            target,
            headers=headers,
            content=body,
            extensions={"timeout": {"connect": _CONNECT_S}, **extensions},
        )
        transport = self._idle.pop() if self._idle else self._transport()
        try:
            response = await transport.handle_async_request(request)
            try:
                yield response
            finally:
                await response.aclose()
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            raise self._unreachable(error) from None
        finally:
            self._idle.append(transport)

    def _transport(self) -> httpx.AsyncHTTPTransport:
        try:
            return httpx.AsyncHTTPTransport(verify=_tls(self.base.startswith("https")), proxy=self._proxy)
        except (ValueError, ImportError, httpx.InvalidURL):
            raise InputError(
                "The proxy that the environment names cannot be used.", "Set NO_PROXY."
            ) from None

    def _unreachable(self, error: Exception) -> UnavailableError:
        reason = self.address.redact(str(error)) or "timed out"
        return UnavailableError(
            f"Cannot reach the server at {self.address.url} ({reason}).", "Start it, or check --base-url."
        )


async def read_body(response: httpx.Response) -> bytes:
    """The body, or its start if it is endless."""
    body = bytearray()
    async for piece in response.aiter_bytes():
        body += piece
        if len(body) > MAX_BODY_BYTES:
            break
    return bytes(body)
