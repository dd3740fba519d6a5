"""llama-swap, a proxy that starts the server of whichever model is asked for. Written from its source."""

from bench.server.backends.llama_cpp import WithProps
from bench.server.info import ServerInfo
from bench.server.remedies import CONTEXT_SETTINGS, Remedies
from bench.server.wire import Json, as_object, as_size, as_texts


class LlamaSwap(WithProps):
    name = "llama-swap"
    owner = "llama-swap"
    is_proxy = True
    remedies = Remedies(
        context=f"Raise the context in the model's cmd in llama-swap to {{tokens}} {CONTEXT_SETTINGS}.",
        model="Or add the model to llama-swap's configuration.",
        thinking="Check the chat template and reasoning parser in the model's cmd in llama-swap.",
        tools="Check the model's cmd in llama-swap: llama.cpp needs --jinja, and vLLM a --tool-call-parser.",
    )

    def names(self, entry: Json) -> list[str]:
        own = as_object(as_object(entry.get("meta")).get("llamaswap"))
        return [entry["id"], *as_texts(own.get("aliases"))]

    def answers_to(self, entry: Json, model: str) -> bool:
        return model in self.names(entry)

    async def glance(self, entry: Json) -> ServerInfo:
        return ServerInfo()

    async def read(self, entry: Json) -> ServerInfo:
        page = await self.props_of(entry["id"])  # It passes this on to the model's server.
        if page.status in (429, 502, 503):
            raise page.complaint.as_unavailable(self.pages.address)
        self.knows_settings = self.refuses_long_prompts = "default_generation_settings" in page.json
        configured = as_size(entry.get("context_length") or as_object(entry.get("meta")).get("n_ctx"))
        return self.read_props(page.json, {"n_ctx": configured})
