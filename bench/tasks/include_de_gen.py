"""INCLUDE, German: questions from regional exams (Romanou et al. 2024, arXiv:2411.19799)."""

from collections.abc import Iterator
from pathlib import PurePosixPath

from bench.datasets.tables import read_parquet
from bench.tasks.base import Item
from bench.tasks.kinds.choice import ChoiceKey, MultipleChoice

_OPTIONS = ["option_a", "option_b", "option_c", "option_d"]


class IncludeGerman(MultipleChoice):
    language = "de"

    def load(self) -> Iterator[Item[ChoiceKey]]:
        for name, path in self.files.items():
            split = PurePosixPath(name).name.partition("-")[0]
            for number, row in enumerate(read_parquet(path, ["question", *_OPTIONS, "answer", "domain"])):
                options = [row[column] for column in _OPTIONS]
                subject = row["domain"] or ""
                yield self.item(f"{split}-{number}", row["question"], options, row["answer"], subject=subject)


TASK = IncludeGerman
