"""LiteLLM's proxy. Tried with 1.108.22, in front of llama.cpp and Ollama."""

from collections.abc import Mapping

from bench.core.enums import Thinking
from bench.server.backends.base import Backend, effort
from bench.server.info import ServerInfo
from bench.server.names import file_name
from bench.server.pages import Pages
from bench.server.remedies import CONTEXT_SETTINGS, Remedies
from bench.server.wire import Json, as_object, as_objects, as_texts


class LiteLlm(Backend):
    name = "LiteLLM"
    ports = (4000,)
    is_proxy = True
    may_cut_prompts = True
    remedies = Remedies(
        context=f"Raise the context of the server behind LiteLLM to {{tokens}} {CONTEXT_SETTINGS}.",
        model="Or add the model to LiteLLM's model_list.",
        thinking="Check the chat template and reasoning parser of the server behind LiteLLM.",
        tools="Check the chat template and tool-call parser of the server behind LiteLLM.",
        call_parser="Check the chat template and tool-call parser of the server behind LiteLLM. "
        "For Ollama, use the prefix ollama_chat/.",
        leaked_thinking="Check the reasoning parser of the server behind LiteLLM.",
        schema="Check that LiteLLM passes response_format on, and that its backend enforces it.",
    )

    @classmethod
    async def has_own_page(cls, pages: Pages) -> bool:
        return (await pages.optional("/health/liveliness")).body.strip() == b'"I\'m alive!"'

    @classmethod
    def marks(cls, headers: Mapping[str, str]) -> bool:
        return "x-litellm-version" in headers

    async def read(self, entry: Json) -> ServerInfo:
        """All that it tells of the weights is the name that it asks each backend for."""
        routes = as_objects((await self.pages.optional("/model/info")).json.get("data"))
        ours = [
            as_object(route.get("litellm_params"))
            for route in routes
            if route.get("model_name") == entry["id"]
        ]
        targets = as_texts([backend.get("model") for backend in ours])  # Such as ollama_chat/qwen3:8b.
        self.aliases = {*targets, *(target.partition("/")[2] for target in targets)}
        return ServerInfo(model_file=" + ".join(sorted({*map(file_name, targets)} - {"", "*"})) or None)

    def thinking_fields(self, thinking: Thinking) -> Json:
        is_ollama = any(target.startswith(("ollama/", "ollama_chat/")) for target in self.aliases)
        return effort(thinking) if is_ollama else super().thinking_fields(thinking)
