"""Whether a server takes tools, their results and `response_format`, found with a few tiny requests."""

from collections.abc import Collection, Sequence

from bench.core.chat import Message, Reply, Settings, ToolCall
from bench.core.errors import InputError
from bench.server.client import ChatClient
from bench.server.errors import BrokenReplyError, EmptyReplyError, RejectedError, TooLongError
from bench.server.wire import Json

TOOL = "get_temperature"
_PARAMETERS = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
_FUNCTION = {"name": TOOL, "description": "Get the temperature in a city now.", "parameters": _PARAMETERS}
TOOLS: Json = {"tools": [{"type": "function", "function": _FUNCTION}]}
SCHEMA = _PARAMETERS | {"additionalProperties": False}
RESPONSE_FORMAT: Json = {
    "response_format": {
        "type": "json_schema",
        "json_schema": {"name": "place", "strict": True, "schema": SCHEMA},
    }
}
QUESTION = Message(role="user", content="How warm is it in Paris now? Use the tool.")
CALL = ToolCall(id="call12345", name=TOOL, arguments='{"city": "Paris"}')

_NEEDS = {"tools": "tools", "results": "a tool's result", "response_format": "a response_format"}
_TRIES = 3
_TOKENS = 4


class UnableError(InputError):
    def __init__(self, cause: str, remedy: str, need: str = "tools") -> None:
        super().__init__(cause, remedy)
        self.need = need


def with_result(result: str, said: Message | None = None) -> list[Message]:
    """The question, the model's message or a made-up one, and `result` for each of its calls."""
    said = said or Message(role="assistant", content="", tool_calls=[CALL])
    results = (Message(role="tool", tool_call_id=call.id, content=result) for call in said["tool_calls"])
    return [QUESTION, said, *results]


async def require_abilities(client: ChatClient, settings: Settings, needs: Collection[str]) -> str | None:
    """Raise `UnableError` if the server lacks one of `tools`, `results` and `response_format` that is needed.

    Returns a warning where it only seems to. Other faults of the server are raised as `ask` raises them.
    """
    probe, doubt = _Probe(client, settings.model_copy(update={"max_tokens": _TOKENS})), None
    remedies = client.backend.remedies
    if "tools" in needs:
        doubt = await probe.tools()
    if "results" in needs:
        await probe.accepted("results", with_result('{"celsius": 20}'), TOOLS, remedies.tools)
    if "response_format" in needs:
        await probe.accepted("response_format", [QUESTION], RESPONSE_FORMAT, remedies.schema)
    return doubt


class _Probe:
    def __init__(self, client: ChatClient, settings: Settings) -> None:
        self._client, self._settings = client, settings

    async def tools(self) -> str | None:
        client = self._client
        where, remedy = f"The server at {client.address.url}", client.backend.remedies.tools
        if client.info.supports_tools is False:
            raise UnableError(
                f"{where} cannot take tools: it says that this model's template has none.", remedy
            )
        offered = await self.accepted("tools", [QUESTION], TOOLS, remedy)
        if client.info.supports_tools or not offered or offered.tool_calls or not offered.prompt_tokens:
            return None
        if offered.prompt_tokens != (await self._plain()).prompt_tokens:
            return None
        sign = f"a prompt has {offered.prompt_tokens:,} tokens with them and without"
        if client.backend.counts_tools:
            raise UnableError(f"{where} cannot take tools: it drops them silently, since {sign}.", remedy)
        return f"{where} may not show the tools to the model: {sign}. {remedy}"

    async def accepted(
        self, need: str, messages: Sequence[Message], fields: Json, remedy: str
    ) -> Reply | None:
        """The reply, or None if a fault came that says nothing about `fields`."""
        for _ in range(_TRIES):
            try:
                return await self._client.ask(messages, self._settings, fields)
            except (EmptyReplyError, TooLongError):
                return None
            except (BrokenReplyError, RejectedError) as error:
                failure = error
            await self._plain()  # If this fails too, the fault lies elsewhere.
            if isinstance(failure, RejectedError):
                break
        raise UnableError(f"The server cannot take {_NEEDS[need]}. {failure.cause}", remedy, need)

    async def _plain(self) -> Reply:
        return await self._client.ask([QUESTION], self._settings)
