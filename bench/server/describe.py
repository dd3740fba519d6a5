"""Ask a server what it is, and what it serves."""

import asyncio

import httpx

from bench.errors import InputError
from bench.server.connections import Connections, read_body
from bench.server.errors import UnavailableError
from bench.server.faults import complaint_of_response
from bench.server.info import ServerInfo
from bench.server.software import LLAMA_CPP, remedies
from bench.server.wire import Json, as_count, as_object, as_objects, as_text, decode


async def _get(connections: Connections, url: str) -> Json:
    try:
        async with asyncio.timeout(20), connections.request(url) as response:
            body = await read_body(response)
    except (httpx.HTTPError, TimeoutError):
        raise UnavailableError(f"The server at {connections.address.url} does not answer.") from None
    if response.status_code in (401, 403, 429, 502, 503):
        raise complaint_of_response(response.status_code, body).error(connections.address, None)
    return as_object(decode(body))


async def describe(connections: Connections, model: str) -> ServerInfo:
    listed = as_objects((await _get(connections, f"{connections.base}/models")).get("data"))
    entry = next((entry for entry in listed if entry.get("id") in (model, f"{model}:latest")), None)
    if entry is None:
        names = ", ".join(str(entry.get("id")) for entry in listed)
        raise InputError(f"The server does not list {model!r}. It lists: {names}.", remedies(None).model)
    if entry.get("owned_by") != "llamacpp":
        return ServerInfo(context_size=as_count(entry.get("max_model_len")))
    props = await _get(connections, f"{connections.root}/props")
    meta = as_object(entry.get("meta"))
    return ServerInfo(
        software=LLAMA_CPP,
        version=as_text(props.get("build_info")),
        weights=f"{meta.get('n_params')} parameters in {meta.get('size')} bytes",
        context_size=as_count(as_object(props.get("default_generation_settings")).get("n_ctx")),
        slots=as_count(props.get("total_slots")),
    )
