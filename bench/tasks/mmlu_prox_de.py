"""MMLU-ProX, German: a translation of MMLU-Pro (Xuan et al. 2025, arXiv:2503.10497)."""

from collections.abc import Iterator

from bench.datasets.tables import read_parquet
from bench.tasks.base import Item
from bench.tasks.kinds.choice import ChoiceKey, MultipleChoice
from bench.tasks.mmlu_pro import without_padding

_OPTIONS = [f"option_{slot}" for slot in range(10)]


class MmluProxGerman(MultipleChoice):
    language = "de"

    def load(self) -> Iterator[Item[ChoiceKey]]:
        (path,) = self.files.values()
        columns = ["question_id", "question_id_src", "question", *_OPTIONS, "answer", "category"]
        for row in read_parquet(path, columns):
            options, right = without_padding([row[name] for name in _OPTIONS], row["answer"])
            yield self.item(
                row["question_id"],
                row["question"],
                options,
                right,
                subject=row["category"],
                cluster=f"mmlu_pro:{row['question_id_src']}",
            )


TASK = MmluProxGerman
