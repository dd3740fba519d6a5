"""Plain asyncio sockets for httpcore, the engine of httpx.

Its own backend stops and restarts watching a socket around every read, which is most of the cost of a stream
of tiny chunks. This one also notes when each read happened, before anything is parsed.
"""

import asyncio
import ssl
import time
from collections import deque
from collections.abc import Iterable
from typing import Any

import httpcore

from bench.server.address import is_loopback, loopback_host

_READ_BYTES = 16 * 1024
_MOST_UNREAD = 64


class Socket(asyncio.BufferedProtocol, httpcore.AsyncNetworkStream):
    _transport: asyncio.Transport

    def __init__(self) -> None:
        self.read_at = 0.0
        """When the bytes that `read` last returned came in."""
        self.written_at = 0.0
        self._loop = asyncio.get_running_loop()
        self._buffer = memoryview(bytearray(_READ_BYTES))
        self._unread: deque[tuple[bytes, float]] = deque()
        self._reader: asyncio.Future[None] | None = None
        self._paused = False
        self._ended = False
        self._failure: Exception | None = None

    def connection_made(self, transport: Any) -> None:
        self._transport = transport

    def get_buffer(self, sizehint: int) -> memoryview:
        return self._buffer

    def buffer_updated(self, nbytes: int) -> None:
        self._unread.append((bytes(self._buffer[:nbytes]), time.perf_counter()))
        if len(self._unread) > _MOST_UNREAD:
            self._paused = True
            self._transport.pause_reading()
        self._wake()

    def eof_received(self) -> None:
        self._ended = True
        self._wake()

    def connection_lost(self, exc: Exception | None) -> None:
        self._failure = exc
        self.eof_received()

    def _wake(self) -> None:
        if self._reader and not self._reader.done():
            self._reader.set_result(None)

    async def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        while not self._unread:
            if self._failure:
                raise httpcore.ReadError(self._failure)
            if self._ended:
                return b""
            if self._paused:
                self._paused = False
                self._transport.resume_reading()
            self._reader = self._loop.create_future()
            await self._reader
        data, self.read_at = self._unread.popleft()
        return data

    async def write(self, buffer: bytes, timeout: float | None = None) -> None:
        if self._ended:
            raise httpcore.WriteError("the connection is closed")
        if buffer:
            self.written_at = time.perf_counter()
            self._transport.write(buffer)

    async def aclose(self) -> None:
        self._transport.abort()

    async def start_tls(
        self, ssl_context: ssl.SSLContext, server_hostname: str | None = None, timeout: float | None = None
    ) -> "Socket":
        try:
            secured = await self._loop.start_tls(
                self._transport,
                self,
                ssl_context,
                server_hostname=server_hostname,
                ssl_handshake_timeout=timeout,
            )
        except OSError as error:
            raise httpcore.ConnectError(error) from None
        self.connection_made(secured)
        return self

    def get_extra_info(self, info: str) -> Any:
        # httpcore does not reuse an idle connection that is readable: the server has closed it.
        if info == "is_readable":
            return self._ended or bool(self._unread)
        return self._transport.get_extra_info(info)


class Sockets(httpcore.AsyncNetworkBackend):
    def __init__(self) -> None:
        self._answered: dict[tuple[str, int], str] = {}

    async def connect_tcp(
        self,
        host: str,
        port: int,
        timeout: float | None = None,
        local_address: str | None = None,
        socket_options: Iterable[Any] | None = None,
    ) -> Socket:
        if is_loopback(host):
            host = loopback_host() or host
        try:
            async with asyncio.timeout(timeout):
                return await self._connect(host, port)
        except OSError as error:
            self._answered.pop((host, port), None)
            raise httpcore.ConnectError(error) from None

    async def _connect(self, host: str, port: int) -> Socket:
        """Try each of the host's addresses, and remember the one that answers."""
        loop = asyncio.get_running_loop()
        if known := self._answered.get((host, port)):
            return (await loop.create_connection(Socket, known, port))[1]
        transport, opened = await loop.create_connection(Socket, host, port, happy_eyeballs_delay=0.25)
        if (peer := transport.get_extra_info("peername")) and len(peer) == 2:
            self._answered[host, port] = peer[0]
        return opened
