"""`speed.json`: a run's speed by route, with every raw sample."""

from enum import StrEnum
from typing import Annotated, Literal

from pydantic import AwareDatetime, Field, JsonValue

from bench.core.enums import Route
from bench.server.info import ServerInfo
from bench.store.records import Record

Positive = Annotated[float, Field(gt=0)]
Count = Annotated[int, Field(gt=0)]


class Spread(Record):
    """Percentiles of a figure's samples. From few samples, p10 to p90 is no confidence interval."""

    median: Positive
    p10: Positive
    p90: Positive


class Discard(StrEnum):
    """Why a sample does not count, and was taken again."""

    WARM = "warm"
    """The server answered from its prompt cache."""
    SHORT = "short"
    """The reply was too short to time."""
    OFF_SIZE = "off_size"
    """The prompt was more than 3% from the context, or left no room for the reply."""


class Sample(Record):
    """One request. Times are seconds since it was sent."""

    prompt_tokens: int
    cached_tokens: int | None = None
    """Empty where the server does not tell."""
    completion_tokens: int
    estimated: bool = False
    """The token counts are estimates, not the server's own."""
    doubtful: bool = False
    """The server's count of the reply's tokens fits badly with the text that it streamed."""
    chunks: int
    """Chunks that held text."""
    first_tokens: int = 1
    """Tokens that arrived together with the first."""
    hidden_tokens: int = 0
    """Thinking that the server counted but did not stream."""
    ttft_s: Positive
    last_token_s: Positive
    buffered: bool = False
    """The stream arrived all at once."""
    prompt_tokens_per_s: Positive | None
    generation_tokens_per_s: Positive | None
    server_prompt_tokens_per_s: Positive | None = None
    server_generation_tokens_per_s: Positive | None = None
    """The server's own timing of this request, where it sends one. No figure is made from it."""
    discarded: Discard | None = None


class ContextSpeed(Record):
    """The figures at one context length."""

    context: Count
    date: AwareDatetime
    prompt_tokens: Count
    """The median of the samples that count."""
    repetitions: Count
    ttft_s: Spread
    prompt_tokens_per_s: Spread | None
    generation_tokens_per_s: Spread | None
    """A rate is empty where it cannot be timed, as in a buffered stream. The warnings say why."""
    cold_proven: bool
    """The server reported its cached tokens for every sample."""
    estimated: bool = False
    buffered: bool = False
    samples: list[Sample]
    """With the discarded ones, in the order taken."""

    @property
    def counted(self) -> list[Sample]:
        return [sample for sample in self.samples if not sample.discarded]


class LoadLevel(Record):
    """The figures with `concurrency` requests at once."""

    concurrency: Count
    context: Count
    date: AwareDatetime
    repetitions: Count
    total_tokens_per_s: Spread
    """Output tokens of a round, over the time from its first request to its last token."""
    user_tokens_per_s: Spread | None
    """The generation speed of one request. Empty where the stream was buffered."""
    ttft_s: Spread
    estimated: bool = False
    client_bound: bool = False
    """Reading the streams kept `bench` itself busy, so the server may be faster."""
    rounds: list[list[Sample]]


class Failure(Record):
    """A context, or a load level, that gave no figures."""

    context: Count
    concurrency: Count | None = None
    """Set for a load level."""
    cause: str

    @property
    def label(self) -> str:
        return f"{self.concurrency} at once" if self.concurrency else f"Context {self.context:,}"


class Measurement(Record):
    """The speed by one route, and the setting that it holds for."""

    route: Route
    model: str
    """As this route names it: a hub may use an alias."""
    date: AwareDatetime
    hardware: str | None = None
    """The server's hardware, in the user's words. It is never detected."""
    server: ServerInfo = ServerInfo()
    base_url: str = ""
    """Without credentials, but the host name may be private."""
    round_trip_s: float = 0
    """The network's delay. It is part of the time to first token, but not of the prompt speed."""
    output_tokens: Count = 128
    temperature: float = 0.7
    extra_body: dict[str, JsonValue] = Field(default_factory=dict)
    contexts: list[ContextSpeed] = Field(default_factory=list)
    load: list[LoadLevel] = Field(default_factory=list)
    failed: list[Failure] = Field(default_factory=list)
    warnings: list[str] = Field(default_factory=list)
    """What a reader must know beside the figures, in whole sentences."""


class Overhead(Record):
    """Hub minus direct, as medians at one context."""

    context: int
    ttft_s: float
    """For a prompt of the same size."""
    prompt_percent: float | None
    generation_percent: float | None
    """Negative where the hub is slower."""
    clear: bool = True
    """The two routes' ranges of p10 to p90 for the first token do not overlap."""


def _percent(hub: Spread | None, direct: Spread | None) -> float | None:
    return 100 * (hub.median / direct.median - 1) if hub and direct else None


def _overhead(hub: ContextSpeed, direct: ContextSpeed) -> Overhead:
    # The prompts can differ in size by a few percent, which can outweigh the hub's delay.
    scale = hub.prompt_tokens / direct.prompt_tokens
    return Overhead(
        context=hub.context,
        ttft_s=hub.ttft_s.median - scale * direct.ttft_s.median,
        prompt_percent=_percent(hub.prompt_tokens_per_s, direct.prompt_tokens_per_s),
        generation_percent=_percent(hub.generation_tokens_per_s, direct.generation_tokens_per_s),
        clear=hub.ttft_s.p10 > scale * direct.ttft_s.p90 or hub.ttft_s.p90 < scale * direct.ttft_s.p10,
    )


class StoredSpeed(Record):
    """`speed.json`."""

    format: Literal[1] = 1
    name: str
    model: str
    suite: str
    routes: Annotated[dict[Route, Measurement], Field(min_length=1)]

    @property
    def main(self) -> Measurement:
        """The measurement to show where there is room for one: direct, if it is stored."""
        return self.routes.get(Route.DIRECT) or self.routes[Route.HUB]

    def overhead(self) -> list[Overhead]:
        """What the hub adds, at each context that both routes hold."""
        if len(self.routes) < len(Route):
            return []
        direct = {row.context: row for row in self.routes[Route.DIRECT].contexts}
        through_hub = self.routes[Route.HUB].contexts
        return [_overhead(row, direct[row.context]) for row in through_hub if row.context in direct]
