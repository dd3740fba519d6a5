"""Asking for a text's values, with and without `response_format`, and checking them."""

import json
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

from bench.core.chat import Fault, Message
from bench.core.enums import Outcome
from bench.graders.json_value import read_json, same_json
from bench.tasks.base import Item, Task, Turn, Verdict
from bench.tasks.draws import Draws
from bench.tasks.json_schema.documents import DOCUMENTS, Json
from bench.tasks.tool_use import with_faults

# Most servers turn `response_format` into a grammar and never show it to the model, so both halves get this.
_PROMPT = (
    "Extract the data of this text.\n\n<text>\n{text}\n</text>\n\n"
    "Reply with nothing but one JSON object that fits this JSON Schema. Copy names and codes exactly, and "
    "use null for what the text does not give.\n\n{schema}"
)
_MODES = ("response_format", "prompt")
_EACH = 10


class JsonSchema(Task[Json]):
    """An item's key is the right object."""

    faults: ClassVar[tuple[Fault, ...]] = (Fault.PARSER, Fault.SCHEMA)

    def templates(self) -> dict[str, str]:
        return {"user": _PROMPT}

    def load(self) -> Iterator[Item[Json]]:
        for name, document in DOCUMENTS.items():
            described = {"name": name, "strict": True, "schema": document.schema}
            enforced = {"response_format": {"type": "json_schema", "json_schema": described}}
            for number in range(_EACH * len(_MODES)):
                item_id, mode = f"{name}_{number}", _MODES[number % len(_MODES)]
                text, values = document.make(Draws(f"json_schema:{item_id}"))
                prompt = _PROMPT.format(text=text, schema=json.dumps(document.schema))
                yield Item(
                    item_id,
                    [Message(role="user", content=prompt)],
                    values,
                    stratum=mode,
                    groups={"mode": mode, "document": name},
                    request=enforced if mode == "response_format" else {},
                )

    def grade(self, item: Item[Json], answer: str) -> Verdict:
        found = read_json(answer, like=item.key)
        if found is None:
            return Verdict(Outcome.NO_ANSWER, reason="no single, valid JSON value is given")
        shown = " ".join(found.passage.split())
        if keyword := _broken_keyword(item, found.value):
            return Verdict(Outcome.WRONG, shown, f"it breaks the schema's `{keyword}`", found.passage)
        if wrong := [name for name, right in item.key.items() if not same_json(right, found.value[name])]:
            return Verdict(Outcome.WRONG, shown, f"a wrong value in {', '.join(wrong)}", found.passage)
        return Verdict(Outcome.CORRECT, shown, "it fits the schema, and every value is right", found.passage)

    def grade_turns(self, item: Item[Json], turns: Sequence[Turn]) -> Verdict:
        verdict, turn = super().grade_turns(item, turns), turns[-1]
        if turn.truncated:
            return verdict
        if turn.parser_failed:
            return with_faults(verdict, [Fault.PARSER])
        # A server that enforces the schema lets nothing else through, not even a code fence around it.
        is_sound = verdict.passage == turn.answer and not _broken_keyword(item, json.loads(turn.answer))
        return with_faults(verdict, [Fault.SCHEMA] if item.request and not is_sound else [])

    def right_answer(self, item: Item[Json]) -> str:
        return json.dumps(item.key, ensure_ascii=False)


def _broken_keyword(item: Item[Json], value: Any) -> str | None:
    from jsonschema import Draft202012Validator

    errors = Draft202012Validator(DOCUMENTS[item.groups["document"]].schema).iter_errors(value)
    return next((str(error.validator) for error in errors), None)
