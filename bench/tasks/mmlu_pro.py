"""MMLU-Pro: questions with up to ten options, in 14 subjects (Wang et al. 2024, arXiv:2406.01574)."""

from collections.abc import Iterator

from bench.datasets.tables import read_parquet
from bench.tasks.base import Item
from bench.tasks.kinds.choice import ChoiceKey, MultipleChoice


class MmluPro(MultipleChoice):
    def load(self) -> Iterator[Item[ChoiceKey]]:
        (path,) = self.files.values()
        for row in read_parquet(path, ["question_id", "question", "options", "answer", "category"]):
            options, right = without_padding(row["options"], row["answer"])
            yield self.item(row["question_id"], row["question"], options, right, subject=row["category"])


def without_padding(slots: list[str | None], letter: str) -> tuple[list[str], int]:
    """The real options, and the place among them of the one with this letter.

    The letter is the key, because `answer_index` contradicts it in question 3983, where the letter is right.
    """
    right = ord(letter) - ord("A")
    options = {slot: text for slot, text in enumerate(slots) if text and (text != "N/A" or slot == right)}
    return list(options.values()), list(options).index(right)


TASK = MmluPro
