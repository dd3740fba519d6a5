"""SGLang. Written from the source of 1.0.1."""

from bench.server.backends.base import Backend, of_file
from bench.server.info import ServerInfo
from bench.server.remedies import Remedies
from bench.server.wire import Json, as_size, as_texts


class SgLang(Backend):
    name = "SGLang"
    ports = (30000,)
    owner = "sglang"
    refuses_long_prompts = True
    knows_settings = True
    counts_tools = True
    remedies = Remedies(
        context="Start SGLang with --context-length {tokens}.",
        model="Or start SGLang with --served-model-name NAME.",
        thinking="Start SGLang with the --reasoning-parser that fits the model.",
        tools="Start SGLang with the --tool-call-parser that fits the model.",
        call_parser="Update SGLang, and start it with the --tool-call-parser that fits the model.",
        leaked_thinking="Update SGLang, and check that its --reasoning-parser fits the model.",
        schema="Update SGLang, and check its --grammar-backend.",
    )

    async def read(self, entry: Json) -> ServerInfo:
        page = await self.pages.optional("/model_info")
        told = page.json or (await self.pages.optional("/get_model_info")).json  # Its name in older versions.
        self.aliases = set(as_texts([told.get("model_path")]))
        return of_file(told.get("model_path"), context_size=as_size(entry.get("max_model_len")))
