"""Ask a server what it is, and what it serves. Only the model list is needed; the rest is welcome."""

import asyncio
import json
import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from urllib.parse import quote as quote_url

from bench.core.errors import InputError, suggest
from bench.server.connections import BROKEN_CONNECTION, Connections
from bench.server.errors import UnauthorisedError, UnavailableError
from bench.server.faults import Complaint, complaint_of_response, quote
from bench.server.info import ServerInfo
from bench.server.software import LITELLM, LITELLM_ALIVE, LLAMA_CPP, LM_STUDIO, OLLAMA, SGLANG, VLLM, remedies
from bench.server.wire import Json, as_count, as_object, as_objects, as_text, decode, well_formed

_LIST_S = 20.0
_DETAIL_S = 5.0
_LOAD_S = 600.0
_SHORTEST_KEY = 12
_LONGEST_NAME = 1000
_OWNERS = {"llamacpp": LLAMA_CPP, "vllm": VLLM, "sglang": SGLANG, "library": OLLAMA}
_PROXIES = re.compile("apache|caddy|cloudflare|envoy|haproxy|nginx|openresty|traefik", re.IGNORECASE)
_QUANTISATION = re.compile(
    r"(?<![a-z0-9])([it]?q\d(?:_(?:[01klmps]|x+[sl]|nl))+|b?f16|f32|mxfp4)(?![a-z0-9])"
)


@dataclass(frozen=True)
class _Page:
    status: int
    headers: dict[str, str]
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
        return (
            [entry for entry in as_objects(value) if as_text(entry.get("id"))]
            if isinstance(value, list)
            else None
        )

    @property
    def complaint(self) -> Complaint:
        return complaint_of_response(self.status, self.body, self.headers)


async def _fetch(connections: Connections, url: str, body: Json | None = None, *, seconds: float) -> _Page:
    method, payload = ("GET", None) if body is None else ("POST", json.dumps(body).encode())
    try:
        async with asyncio.timeout(seconds), connections.request(method, url, payload) as response:
            return _Page(response.status, response.headers, await response.read())
    except (*BROKEN_CONNECTION, TimeoutError):
        raise UnavailableError(
            f"The server at {connections.address.url} takes the connection but gives no HTTP answer.",
            "Wait if it is starting. Otherwise check the port in --base-url, and whether it needs https://.",
        ) from None


async def _detail(connections: Connections, path: str, body: Json | None = None) -> _Page:
    """A page of the server's own, which it need not have."""
    try:
        return await _fetch(connections, f"{connections.root}{path}", body, seconds=_DETAIL_S)
    except UnavailableError:
        return _Page(404, {}, b"")


async def _model_list(connections: Connections) -> _Page:
    address = connections.address
    page = await _fetch(connections, f"{connections.base}/models", seconds=_LIST_S)
    if page.models is not None:
        return page
    # Without a database, LiteLLM fails on a missing key instead of refusing it.
    if page.status == 500 and not address.authorization and await _is_litellm(connections):
        raise UnauthorisedError(f"LiteLLM at {address.url} wants a key.", "Set BENCH_API_KEY to its key.")
    error = page.complaint.error(address, None)
    if isinstance(error, UnauthorisedError):
        raise error
    if page.status in (408, 429) or (page.status >= 500 and page.status != 501):
        wait_s = page.complaint.retry_after_s
        raise UnavailableError(error.cause, error.remedy, retry_after_s=wait_s, answered=True)
    if (without_v1 := await _detail(connections, "/models")).models is not None:
        connections.base = connections.root
        return without_v1
    # A chat endpoint shows itself by finding fault with an empty request, or by replying to it.
    if page.status in (404, 405, 501):
        chat = await _fetch(connections, f"{connections.base}/chat/completions", {}, seconds=_DETAIL_S)
        if chat.status in (400, 401, 422, 500) or "choices" in chat.json:
            return page
    found = (
        "something else" if page.status == 200 else f"{page.status}: {quote(page.complaint.message, address)}"
    )
    raise InputError(
        f"There is no OpenAI-style chat server at {address.url}: asked for its models, it answered {found}.",
        "Check --base-url. It usually ends in /v1, as in http://localhost:8080/v1.",
    )


async def list_models(connections: Connections) -> list[str]:
    return _names(connections, (await _model_list(connections)).models or [])


def _names(connections: Connections, entries: list[Json]) -> list[str]:
    return [_name(connections, entry["id"]) for entry in entries]


def _name(connections: Connections, text: str) -> str:
    """A name, fit to store. A placeholder key such as "ollama" can be a part of one, and stays."""
    return well_formed(connections.address.redact(text, shortest=_SHORTEST_KEY))[:_LONGEST_NAME]


async def describe(connections: Connections, model: str) -> ServerInfo:
    page = await _model_list(connections)
    entries = page.models
    if entries is None:
        return ServerInfo(proxy=_is_proxied(page))
    software = await _software(connections, entries)
    entry = next((entry for entry in entries if entry["id"] == model), None)
    entry = entry or next((entry for entry in entries if _answers_to(entry, model, software)), None)
    if entry is None:
        known = suggest(model, _names(connections, entries)) if entries else "It lists no model at all."
        raise InputError(
            f"The server at {connections.address.url} does not list the model {model!r}.",
            f"{known} {remedies(software).model}",
        )
    reader = _READERS.get(software or "", _read_entry)
    info = await reader(connections, entry)
    facts = {name: _name(connections, fact) for name, fact in info if isinstance(fact, str)}
    proxy = software == LITELLM or entry.get("owned_by") == "llama-swap" or _is_proxied(page)
    return info.model_copy(update=facts | {"software": software, "proxy": proxy})


def _is_proxied(page: _Page) -> bool:
    return "via" in page.headers or bool(_PROXIES.search(page.headers.get("server", "")))


async def _is_litellm(connections: Connections) -> bool:
    return (await _detail(connections, "/health/liveliness")).body.strip() == LITELLM_ALIVE


async def _software(connections: Connections, entries: list[Json]) -> str | None:
    owners = {_OWNERS.get(str(entry.get("owned_by"))) for entry in entries}
    if len(owners) == 1 and None not in owners:
        return owners.pop()
    litellm, ollama, studio = await asyncio.gather(
        _is_litellm(connections), _detail(connections, "/api/version"), _detail(connections, "/api/v0/models")
    )
    if litellm:
        return LITELLM
    if any("compatibility_type" in entry for entry in studio.models or []):
        return LM_STUDIO
    return OLLAMA if ollama.json.keys() == {"version"} else None


def _answers_to(entry: Json, model: str, software: str | None) -> bool:
    """Whether `model` is another way to write the entry's name."""
    name: str = entry["id"]
    if software == LLAMA_CPP:
        # It takes any name, and lists its file's unless it has an alias.
        aliases = entry["aliases"] if isinstance(entry.get("aliases"), list) else []
        stems = {_file_name(str(text)).lower().removesuffix(".gguf") for text in (name, *aliases)}
        return _file_name(model).lower().removesuffix(".gguf") in stems
    if software == OLLAMA:
        return name.lower() in (model.lower(), f"{model.lower()}:latest")
    return name == f"{model}:latest" or (name.count("*") == 1 and fnmatchcase(model, name))


def _file_name(path: str) -> str:
    return re.split(r"[/\\]", path.rstrip("/\\"))[-1]


def _of_file(path: object) -> ServerInfo:
    name = _file_name(as_text(path) or "")
    found = _QUANTISATION.findall(name.lower()[-200:])
    return ServerInfo(model_file=name or None, quantisation=found[-1].upper() if found else None)


async def _read_entry(connections: Connections, entry: Json) -> ServerInfo:
    return ServerInfo(context_size=as_count(entry.get("max_model_len")) or None)


async def _read_llama_cpp(connections: Connections, entry: Json) -> ServerInfo:
    page = await _detail(connections, "/props")
    if page.json.get("role") == "router":  # it loads the model to answer
        url = f"{connections.root}/props?model={quote_url(entry['id'], safe='')}"
        page = await _fetch(connections, url, seconds=_LOAD_S)
        listed = (await _model_list(connections)).models or []
        entry = next((loaded for loaded in listed if loaded["id"] == entry["id"]), entry)
    # Its model list needs no key, so a wrong one shows only here.
    if page.status == 503 or (page.status == 401 and "authentication_error" in page.complaint.details):
        raise page.complaint.error(connections.address, LLAMA_CPP)
    props, meta = page.json, as_object(entry.get("meta"))
    parameters, size = as_count(meta.get("n_params")), as_count(meta.get("size"))
    context = as_object(props.get("default_generation_settings")).get("n_ctx") or meta.get("n_ctx")
    facts = {
        "version": as_text(props.get("build_info")),
        "weights": f"{parameters or 0:,} parameters in {size or 0:,} bytes" if parameters or size else None,
        "context_size": as_count(context) or None,
        "slots": as_count(props.get("total_slots")) or None,
    }
    return _of_file(props.get("model_path")).model_copy(update=facts)


async def _read_ollama(connections: Connections, entry: Json) -> ServerInfo:
    name = {"model": entry["id"]}
    # Only a loaded model has a context, and another program may have loaded it with a size of its own.
    loading = await _fetch(connections, f"{connections.root}/api/generate", name, seconds=_LOAD_S)
    if loading.status == 500:
        reason = quote(loading.complaint.message, connections.address)
        raise UnavailableError(
            f"Ollama at {connections.address.url} cannot load the model: {reason}.",
            "Free some memory, or lower OLLAMA_CONTEXT_LENGTH or OLLAMA_NUM_PARALLEL.",
        )
    version, shown, running, stored = await asyncio.gather(
        _detail(connections, "/api/version"),
        _detail(connections, "/api/show", name),
        _detail(connections, "/api/ps"),
        _detail(connections, "/api/tags"),
    )
    manifest = next((m for m in as_objects(stored.json.get("models")) if m.get("name") == entry["id"]), {})
    # A model copied under a second name runs under the name that loaded it.
    loaded = next(
        (
            model
            for model in as_objects(running.json.get("models"))
            if model.get("name") == entry["id"] or model.get("digest") == manifest.get("digest", "")
        ),
        {},
    )
    # The manifest's digest also changes with num_ctx, which a user may have to raise in the middle of a run.
    blobs = re.findall(r"(?m)^(?:FROM|ADAPTER) .*sha256-([0-9a-f]{16})", str(shown.json.get("modelfile")))
    details = as_object(shown.json.get("details") or manifest.get("details"))
    return ServerInfo(
        version=as_text(version.json.get("version")),
        quantisation=as_text(details.get("quantization_level")),
        weights="+".join(blobs) or (as_text(manifest.get("digest")) or "")[:16] or None,
        context_size=as_count(loaded.get("context_length")) or None,
    )


async def _read_vllm(connections: Connections, entry: Json) -> ServerInfo:
    version = as_text((await _detail(connections, "/version")).json.get("version"))
    context = as_count(entry.get("max_model_len")) or None
    return _of_file(entry.get("root")).model_copy(update={"version": version, "context_size": context})


async def _read_sglang(connections: Connections, entry: Json) -> ServerInfo:
    path = (await _detail(connections, "/get_model_info")).json.get("model_path")
    return _of_file(path).model_copy(update={"context_size": as_count(entry.get("max_model_len")) or None})


async def _read_lm_studio(connections: Connections, entry: Json) -> ServerInfo:
    listed = (await _detail(connections, "/api/v0/models")).models or []
    model = next((model for model in listed if model["id"] == entry["id"]), {})
    return ServerInfo(
        quantisation=as_text(model.get("quantization")),
        context_size=as_count(model.get("loaded_context_length")) or None,
    )


async def _read_litellm(connections: Connections, entry: Json) -> ServerInfo:
    """All that it tells of the weights is the name that it asks each backend for."""
    routes = as_objects((await _detail(connections, "/model/info")).json.get("data"))
    backends = (
        as_object(route.get("litellm_params")) for route in routes if route.get("model_name") == entry["id"]
    )
    names = {_file_name(as_text(backend.get("model")) or "") for backend in backends} - {"", "*"}
    return ServerInfo(model_file=" + ".join(sorted(names)) or None)


_READERS = {
    LITELLM: _read_litellm,
    LLAMA_CPP: _read_llama_cpp,
    LM_STUDIO: _read_lm_studio,
    OLLAMA: _read_ollama,
    SGLANG: _read_sglang,
    VLLM: _read_vllm,
}
