"""The pages on which a server tells of itself and its models."""

import asyncio
import json
from collections.abc import Mapping
from dataclasses import dataclass

from bench.server.errors import UnavailableError
from bench.server.faults import Complaint, complaint_of_response
from bench.server.transport import BROKEN_CONNECTION, Transport
from bench.server.wire import Json, as_object, as_objects, as_text, decode

LOAD_S = 600.0
"""The time for a page that makes the server load the model."""
_USUAL_S = 20.0
_OPTIONAL_S = 5.0


@dataclass(frozen=True)
class Page:
    status: int
    headers: Mapping[str, str]
    body: bytes

    @property
    def json(self) -> Json:
        return as_object(decode(self.body)) if self.status == 200 else {}

    @property
    def models(self) -> list[Json] | None:
        """The entries of a model list, or None if this is none. Ollama's empty list is null."""
        value = decode(self.body) if self.status == 200 else None
        if isinstance(value, dict) and "data" in value:
            value = value["data"] or []
        if not isinstance(value, list):
            return None
        return [entry for entry in as_objects(value) if as_text(entry.get("id"))]

    @property
    def complaint(self) -> Complaint:
        return complaint_of_response(self.status, self.body, self.headers)


class Pages:
    def __init__(self, transport: Transport) -> None:
        self.transport = transport
        self.address = transport.address
        self.lost_one = False
        """A page that the server had is gone, so it may be other software now."""
        self._last: dict[str, Page] = {}

    @property
    def root(self) -> str:
        """Where the server's own endpoints are."""
        return self.transport.base.removesuffix("/v1")

    def forget(self) -> None:
        self.lost_one = False
        self._last.clear()

    async def fetch(self, url: str, body: Json | None = None, *, seconds: float = _USUAL_S) -> Page:
        method, payload = ("GET", None) if body is None else ("POST", json.dumps(body).encode())
        try:
            async with asyncio.timeout(seconds), self.transport.request(method, url, payload) as response:
                return Page(response.http.status_code, response.http.headers, await response.read())
        except (BROKEN_CONNECTION, TimeoutError):
            raise UnavailableError(
                f"The server at {self.address.url} takes the connection but gives no HTTP answer.",
                "Wait if it is starting. Otherwise check the port in --base-url, and whether it needs https://.",
            ) from None

    async def optional(self, path: str, body: Json | None = None, *, seconds: float = _OPTIONAL_S) -> Page:
        """A page that the server need not have.

        Once it has answered, its failure is an error: otherwise a check of the weights would pass unmade.
        """
        last = self._last.get(path)
        try:
            page = await self.fetch(self.root + path, body, seconds=max(seconds, _USUAL_S if last else 0))
        except UnavailableError:
            if last:
                raise
            return Page(404, {}, b"")
        if page.status == 200:
            self._last[path] = page
        elif last and page.status == 429:  # A proxy counts it against the limit that the run's requests fill.
            return last
        elif last and page.status >= 500:
            raise page.complaint.as_unavailable(self.address)
        elif last and page.status == 404:
            self.lost_one = True
        return page
