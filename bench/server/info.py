"""What a server says about itself and the model. A field is empty where it does not tell."""

from pydantic import BaseModel


class ServerInfo(BaseModel, frozen=True):
    software: str | None = None
    """Such as `llama.cpp`, `Ollama`, `vLLM` or `LiteLLM`."""
    version: str | None = None
    model_file: str | None = None
    """The file's name, without its folder. Behind LiteLLM, the backend's name for the model."""
    quantisation: str | None = None
    weights: str | None = None
    """Differs when the weights do, and not when the same weights are served again or elsewhere."""
    size_bytes: int | None = None
    """The size of the weights."""
    context_size: int | None = None
    """Tokens that one request can use."""
    slots: int | None = None
    sampling: dict[str, float] | None = None
    """What it uses for the settings of `SAMPLING` that a request leaves out."""
    supports_tools: bool | None = None
    proxy: bool = False
    """It is plainly a proxy, not the inference server."""
