"""MuSR: reasoning in several steps about long stories (Sprague et al. 2023, arXiv:2310.16049)."""

import ast
import csv
from collections.abc import Iterator
from pathlib import PurePosixPath

from bench.core.files import digest
from bench.tasks.base import Item
from bench.tasks.kinds.choice import ChoiceKey, MultipleChoice


class Musr(MultipleChoice):
    def load(self) -> Iterator[Item[ChoiceKey]]:
        for name, path in self.files.items():
            kind = PurePosixPath(name).stem
            with path.open(encoding="utf-8", newline="") as file:
                for number, row in enumerate(csv.DictReader(file)):
                    # A mystery is told twice in a row, once for each culprit. Other stories repeat verbatim.
                    story = number // 2 if kind == "murder_mystery" else digest(row["narrative"])
                    yield self.item(
                        f"{kind}-{number}",
                        f"{row['narrative'].strip()}\n\n{row['question']}",
                        ast.literal_eval(row["choices"]),
                        int(row["answer_index"]),
                        subject=kind.replace("_", " "),
                        cluster=f"{self.spec.name}:{kind}-story-{story}",
                    )


TASK = Musr
