"""Which server to use: the one that was named, the environment's, or one on a usual local port."""

import asyncio
import logging
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing

from bench.core.errors import InputError
from bench.server.address import Address, parse_address
from bench.server.backends import USUAL_PORTS
from bench.server.backends.litellm import LiteLlm
from bench.server.errors import UnavailableError
from bench.server.pages import Pages
from bench.server.transport import Transport

_KEY_VARIABLES = ("BENCH_API_KEY", "OPENAI_API_KEY")
_PROBE_S = 2.0

log = logging.getLogger("bench")


def resolve_addresses(typed: Sequence[str], *, ports: Sequence[int] = USUAL_PORTS) -> list[Address]:
    """The servers that were named, else that of the environment, else one found on `ports`."""
    if typed:
        key = _key(_KEY_VARIABLES)
        return list(dict.fromkeys(parse_address(text, key) for text in typed))
    for variable in ("BENCH_BASE_URL", "OPENAI_BASE_URL"):
        if text := os.environ.get(variable, "").strip():
            try:
                address = parse_address(text, _key(_KEY_VARIABLES))
            except InputError as error:
                raise InputError(f"{variable}: {error.cause}", error.remedy) from None
            log.info("Using the server at %s, from %s.", address.url, variable)
            return [address]
    return [_search(ports)]


def _key(variables: Sequence[str]) -> str | None:
    for variable in variables:
        if key := os.environ.get(variable, "").strip():
            if not (key.isascii() and key.isprintable()):
                raise InputError(f"{variable} holds a character that no key can have.", "Copy the key again.")
            return key
    return None


def _search(ports: Sequence[int]) -> Address:
    async def probe() -> list[bool]:
        return await asyncio.gather(*map(_serves_models, ports))

    with ThreadPoolExecutor() as pool:  # The caller's thread may already run an event loop.
        answers = pool.submit(asyncio.run, probe()).result()
    found = [port for port, serves in zip(ports, answers, strict=True) if serves]
    if not found:
        raise InputError(
            f"No server answers on this machine's ports {', '.join(map(str, ports))}.",
            "Start one, or name yours with --base-url URL or BENCH_BASE_URL.",
        )
    # OPENAI_API_KEY is meant for another service, so it never goes to a server that nobody named.
    address, *others = (parse_address(f"localhost:{port}", _key(["BENCH_API_KEY"])) for port in found)
    log.info("Using the server found at %s.", address.url)
    if others:
        log.info("Also found: %s. Choose with --base-url.", ", ".join(other.url for other in others))
    return address


async def _serves_models(port: int) -> bool:
    """Whether a chat server listens there, even one that is loading or wants a key. No key is sent."""
    async with aclosing(Transport(parse_address(f"localhost:{port}"), follows_redirects=False)) as transport:
        pages = Pages(transport)
        try:
            page = await pages.fetch(f"{transport.base}/models", seconds=_PROBE_S)
        except UnavailableError:
            return False
        if page.status == 500:  # LiteLLM without a database fails on a missing key.
            return await LiteLlm.has_own_page(pages)
    if page.status == 200:
        return bool(page.json.keys() & {"data", "models"})
    return page.status in (401, 403, 503) and page.body.lstrip().startswith(b'{"error"')
