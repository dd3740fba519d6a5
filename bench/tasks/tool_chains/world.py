"""A simulated world: its tools, the changes that calls have made to it, and what an episode is."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, TypeVar

from bench.core.chat import ToolCall
from bench.core.files import digest
from bench.tasks.draws import Draws

Json = dict[str, Any]
Method = TypeVar("Method", bound=Callable[..., Json])


class ToolError(Exception):
    """A tool's refusal. The model gets its text as the call's result."""


@dataclass(frozen=True)
class Episode:
    facts: Json
    """What the world's tools know."""
    blanks: Mapping[str, object]
    """What fills the request's template."""
    calls: int
    """How many calls it takes, with those that meet an error which the model cannot foresee."""
    answer: str | None = None
    """If left out, it is the confirmation of the last change."""
    changes: list[Json] = field(default_factory=list)


@dataclass(frozen=True)
class Story:
    """One way to make episodes."""

    kind: str
    """`lookup`, `change`, `error` or `no_tool`."""
    template: str
    make: Callable[[Draws], Episode]


def text(description: str) -> Json:
    return {"type": "string", "description": description}


def integer(description: str) -> Json:
    return {"type": "integer", "description": description}


def members(**properties: Json) -> Json:
    return {"type": "object", "properties": properties, "required": list(properties)}


def tool(description: str, /, **parameters: Json) -> Callable[[Method], Method]:
    """Offer a world's method to the model. All its parameters are required."""

    def mark(method: Method) -> Method:
        declared = {"name": method.__name__, "description": description, "parameters": members(**parameters)}
        vars(method)["declared"] = declared
        return method

    return mark


def confirmation(facts: Json, change: Json) -> str:
    """The code that a tool returns for a change. Only making the change reveals it."""
    return Draws(digest([facts, change])).code("CONF")


class World:
    role: ClassVar[str]
    """The first sentence of the system text."""
    stories: ClassVar[Mapping[str, Story]]

    def __init__(self, facts: Json) -> None:
        self.facts = facts
        self.changes: list[Json] = []

    @classmethod
    def tools(cls) -> dict[str, Json]:
        return {name: method.declared for name, method in vars(cls).items() if hasattr(method, "declared")}

    def run(self, call: ToolCall) -> Json:
        """The call's result. A call that is malformed gets an error, and changes nothing."""
        try:
            arguments = self._checked(call)
            result: Json = getattr(self, call.name)(**arguments)
        except ToolError as error:
            return {"error": str(error)}
        return result

    def look_up(self, table: str, key: str, what: str) -> Any:
        if key not in self.facts[table]:
            raise ToolError(f"There is no such {what}.")
        return self.facts[table][key]

    def change(self, **change: Any) -> Json:
        self.changes.append(change)
        return {"confirmation": confirmation(self.facts, change)}

    def _checked(self, call: ToolCall) -> Json:
        from jsonschema import Draft202012Validator

        tools, values = self.tools(), call.values
        if call.name not in tools:
            raise ToolError(f"There is no such tool. The tools are {', '.join(tools)}.")
        if values is None:
            raise ToolError("The arguments are not a valid JSON object.")
        parameters = tools[call.name]["parameters"]["properties"]
        if values.keys() != parameters.keys():
            raise ToolError(f"The arguments must be exactly these: {', '.join(parameters)}.")
        for name, schema in parameters.items():
            # The wording is our own, since the library's would change the prompts from version to version.
            if not Draft202012Validator(schema).is_valid(values[name]):
                raise ToolError(f"The argument {name} does not fit its schema (type {schema['type']}).")
        # To JSON Schema, 5.0 is an integer.
        return {name: int(value) if isinstance(value, float) else value for name, value in values.items()}
