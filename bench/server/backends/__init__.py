"""The servers that are known by name. To add one, write its module and give it a row in `BACKENDS`."""

import asyncio

from bench.server.backends.base import Backend
from bench.server.backends.litellm import LiteLlm
from bench.server.backends.llama_cpp import LlamaCpp
from bench.server.backends.llama_swap import LlamaSwap
from bench.server.backends.lm_studio import LmStudio
from bench.server.backends.ollama import Ollama
from bench.server.backends.open_webui import OpenWebUi
from bench.server.backends.sglang import SgLang
from bench.server.backends.tabby_api import TabbyApi
from bench.server.backends.vllm import Vllm
from bench.server.pages import Pages
from bench.server.remedies import Remedies
from bench.server.wire import Json

BACKENDS: tuple[type[Backend], ...] = (
    LlamaCpp,
    Ollama,
    Vllm,
    LmStudio,
    SgLang,
    TabbyApi,
    LlamaSwap,
    OpenWebUi,
    LiteLlm,
)
"""In the order in which their ports are searched: the proxies come last."""

USUAL_PORTS = tuple(port for kind in BACKENDS for port in kind.ports)


async def detect(pages: Pages, entries: list[Json]) -> type[Backend]:
    """Go by the model list if that tells, and else by the pages that only one server has."""
    kinds = BACKENDS[::-1]  # A proxy can pass on the marks of the server behind it, so it is asked first.
    if listed := next((kind for kind in kinds if kind.made_list(entries)), None):
        return listed
    found = await asyncio.gather(*(kind.has_own_page(pages) for kind in kinds))
    return next((kind for kind, has_page in zip(kinds, found, strict=True) if has_page), Backend)


def remedies(software: str | None) -> Remedies:
    return next((kind for kind in BACKENDS if kind.name == software), Backend).remedies
