"""The table of checkers. A checker's signature says which arguments its instruction takes."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal, TypedDict, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model

from bench.graders.instructions.english import Model
from bench.graders.instructions.tally import Tally
from bench.graders.instructions.text import Text

Count = Annotated[int, Field(ge=0)]
Position = Annotated[int, Field(ge=1)]
Phrase = Annotated[str, Field(pattern=r"\S")]
Phrases = Annotated[list[Phrase], Field(min_length=1)]
Percentage = Annotated[float, Field(ge=0, le=100)]
Relation = Literal["less than", "at least"]

Check = TypeVar("Check", bound=Callable[..., bool | Tally])


class Instruction(TypedDict):
    id: str
    arguments: dict[str, Any]


@dataclass(frozen=True)
class Checker:
    check: Callable[..., bool | Tally]
    needs: frozenset[Model]

    @cached_property
    def arguments(self) -> type[BaseModel]:
        _, *parameters = inspect.signature(self.check).parameters.values()
        fields: dict[str, Any] = {parameter.name: (parameter.annotation, ...) for parameter in parameters}
        return create_model("Arguments", __config__=ConfigDict(extra="forbid"), **fields)


CHECKERS: dict[str, Checker] = {}


def checker(instruction_id: str, *needs: Model) -> Callable[[Check], Check]:
    def register(check: Check) -> Check:
        CHECKERS[instruction_id] = Checker(check, frozenset(needs))
        return check

    return register


def read_instruction(instruction_id: str, given: Mapping[str, object]) -> Instruction:
    """An instruction from a data file, with checked arguments. Raises `ValueError` with the cause.

    The files pad arguments with nulls, write counts as floats, and spell `n` in either case.
    """
    if instruction_id not in CHECKERS:
        raise ValueError(f"there is no instruction {instruction_id!r}")
    values = {name.lower(): value for name, value in given.items() if value is not None}
    try:
        arguments = CHECKERS[instruction_id].arguments.model_validate(values)
    except ValidationError as error:
        faults = "; ".join(f"`{fault['loc'][0]}`: {fault['msg']}" for fault in error.errors())
        raise ValueError(f"the arguments of {instruction_id} are wrong ({faults})") from None
    return {"id": instruction_id, "arguments": arguments.model_dump()}


def examine(text: Text, instruction: Instruction) -> bool | Tally:
    """The strict verdict on the text as it is, with the counts if it has any. A blank one follows nothing."""
    return bool(text.raw.strip()) and CHECKERS[instruction["id"]].check(text, **instruction["arguments"])


def follows(text: Text, instruction: Instruction) -> bool:
    return bool(examine(text, instruction))
