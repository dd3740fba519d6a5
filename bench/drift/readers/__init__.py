"""The ways to learn a served model's probabilities on a given text."""

from bench.drift.plan import DriftPlan
from bench.drift.readers.base import Reader
from bench.drift.readers.greedy import GreedyReader
from bench.drift.readers.llama_cpp import LlamaCppReader
from bench.drift.readers.vllm import VllmReader
from bench.server.backends.llama_cpp import LlamaCpp
from bench.server.backends.llama_swap import LlamaSwap
from bench.server.backends.vllm import Vllm
from bench.server.client import ChatClient


def choose_reader(client: ChatClient, plan: DriftPlan, *, greedy: bool) -> Reader:
    """The best method that the described server has."""
    backend = client.backend
    if greedy:
        return GreedyReader(client, plan)
    if isinstance(backend, LlamaCpp) or (isinstance(backend, LlamaSwap) and backend.knows_settings):
        return LlamaCppReader(client, plan)
    return VllmReader(client, plan) if isinstance(backend, Vllm) else GreedyReader(client, plan)
