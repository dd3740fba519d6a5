"""The servers that are known by name, and what to tell the user of each."""

from dataclasses import dataclass

LLAMA_CPP = "llama.cpp"
OLLAMA = "Ollama"
VLLM = "vLLM"
SGLANG = "SGLang"
LM_STUDIO = "LM Studio"
LITELLM = "LiteLLM"

LITELLM_ALIVE = b'"I\'m alive!"'
"""Its answer at /health/liveliness, which needs no key."""

_CONTEXT_SETTINGS = "(llama.cpp: --ctx-size, Ollama: OLLAMA_CONTEXT_LENGTH, vLLM: --max-model-len)"


@dataclass(frozen=True)
class Remedies:
    context: str = f"Raise the server's context length to {{tokens}} {_CONTEXT_SETTINGS}."
    model: str = "Or load that model."
    thinking: str = "Check the server's chat template and reasoning parser for this model."
    usage: str = "Update the server, or turn on its usage reports for streams."
    crowded: str = "Lower --concurrency, or give the server a larger context."

    def for_context(self, tokens: int) -> str:
        """How to get a context of `tokens`, rounded up to a usual size."""
        return self.context.format(tokens=-(-tokens // 1024) * 1024)


_REMEDIES = {
    LLAMA_CPP: Remedies(
        context="Start llama-server with a --ctx-size (-c) of {tokens} for each of its --parallel slots.",
        model="Or start llama-server with the right weights and --alias NAME.",
        thinking="Start llama-server with --jinja and the model's own template, or --reasoning-format none.",
        crowded="Lower --concurrency, or start llama-server with a larger --ctx-size (-c).",
    ),
    OLLAMA: Remedies(
        context="Start Ollama with OLLAMA_CONTEXT_LENGTH={tokens}, or set num_ctx in the model's Modelfile.",
        model="Or get the model with `ollama pull`.",
        thinking="Check the model's template (`ollama show --template`), or pull the model again.",
    ),
    VLLM: Remedies(
        context="Start vLLM with --max-model-len {tokens}.",
        model="Or start vLLM with --served-model-name NAME.",
        thinking="Start vLLM with the --reasoning-parser that fits the model, or with none.",
    ),
    SGLANG: Remedies(
        context="Start SGLang with --context-length {tokens}.",
        model="Or start SGLang with --served-model-name NAME.",
        thinking="Start SGLang with the --reasoning-parser that fits the model, or with none.",
    ),
    LM_STUDIO: Remedies(
        context="Load the model in LM Studio with a larger context: lms load --context-length {tokens}.",
        thinking="Check the model's prompt template and reasoning section parsing in LM Studio.",
    ),
    LITELLM: Remedies(
        context=f"Raise the context of the server behind LiteLLM to {{tokens}} {_CONTEXT_SETTINGS}.",
        model="Or add the model to LiteLLM's model_list.",
        thinking="Check the chat template and reasoning parser of the server behind LiteLLM.",
    ),
}


def remedies(software: str | None) -> Remedies:
    return _REMEDIES.get(software or "", Remedies())
