"""GPQA Diamond: graduate-level science questions (Rein et al. 2023, arXiv:2311.12022)."""

import csv
import io
from collections.abc import Iterator
from zipfile import ZipFile

from bench.core.files import digest
from bench.tasks.base import Item
from bench.tasks.kinds.choice import ChoiceKey, MultipleChoice

# The authors publish the password in their README: it only keeps crawlers out.
_PASSWORD = b"deserted-untie-orchid"
_RIGHT = "Correct Answer"
_OPTIONS = (_RIGHT, "Incorrect Answer 1", "Incorrect Answer 2", "Incorrect Answer 3")


class GpqaDiamond(MultipleChoice):
    def load(self) -> Iterator[Item[ChoiceKey]]:
        (path,) = self.files.values()
        with ZipFile(path) as archive:
            table = archive.read("dataset/gpqa_diamond.csv", _PASSWORD).decode()
        for row in csv.DictReader(io.StringIO(table, newline="")):
            # The right answer is always in the same column.
            order = sorted(_OPTIONS, key=lambda column: digest([row["Record ID"], column]))
            yield self.item(
                row["Record ID"],
                row["Question"],
                [row[column] for column in order],
                order.index(_RIGHT),
                subject=row["High-level domain"].lower(),
            )


TASK = GpqaDiamond
