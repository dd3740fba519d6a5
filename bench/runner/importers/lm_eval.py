"""Reading the files that lm-eval writes with `--log_samples`."""

from collections.abc import Mapping
from typing import Any

from bench.core.errors import InputError
from bench.store.replies import Choices
from bench.tasks.mmlu_pro import without_padding
from bench.tasks.prepared import LoadedTask

_FIELDS = {
    "mmlu_pro": ("question_id", "question"),
    "mmlu_prox_de": ("question_id", "question"),
    "gpqa_diamond_gen": ("Record ID", "Question"),
    "ifeval": ("key", "prompt"),
}
"""The tasks for which lm-eval has a model write a reply, and where its rows hold the id and the question."""


def is_lm_eval_sample(row: Mapping[str, Any]) -> bool:
    return {"doc", "resps"} <= row.keys()


class LmEvalSamples:
    def __init__(self, loaded: LoadedTask) -> None:
        self._task = loaded.spec.name
        self._prompts = {item.id: item.messages[-1]["content"] for item in loaded.items}
        self._filter: object = None

    def read(self, row: Mapping[str, Any], place: str) -> dict[str, Any] | None:
        """The fields of a stored reply. None for a repeat: lm-eval logs a sample once for each filter."""
        self._filter = self._filter or row.get("filter")
        if row.get("filter") != self._filter:
            return None
        if self._task not in _FIELDS:
            raise InputError(
                f"{place} is a sample of lm-eval, which writes no replies for {self._task}.",
                f"Its samples can be imported for {', '.join(_FIELDS)}.",
            )
        match row["resps"]:
            case [[str(reply)]]:
                pass
            case _:
                raise InputError(
                    f"{place} holds likelihoods or several replies, not one written reply.",
                    "Use a task of lm-eval that generates, such as gpqa_diamond_cot_zeroshot.",
                )
        try:
            item_id, question = (str(row["doc"][field]) for field in _FIELDS[self._task])
            choices = self._choices(row["doc"])
        except (LookupError, TypeError, ValueError):
            raise InputError(f"{place} is not a sample of {self._task}.", "Check --task.") from None
        if item_id in self._prompts and question.strip() not in self._prompts[item_id]:
            raise InputError(
                f"{place} asks another question than item {item_id} of {self._task}.",
                "Check --task. If lm-eval read another revision of the data, take that line out.",
            )
        return {"id": item_id, "content": reply, "choices": choices}

    def _choices(self, doc: dict[str, Any]) -> Choices | None:
        """The options as the model saw them: for GPQA, lm-eval draws an order of its own."""
        if self._task == "ifeval":
            return None
        if self._task == "gpqa_diamond_gen":
            options, right = doc["choices"], ["(A)", "(B)", "(C)", "(D)"].index(doc["answer"])
        else:
            slots = doc.get("options") or [doc[f"option_{slot}"] for slot in range(10)]
            options, right = without_padding(slots, doc["answer"])
        return Choices(options=options, right=right)
