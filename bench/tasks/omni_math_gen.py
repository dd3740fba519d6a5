"""Omni-MATH-Rule: olympiad problems that a rule can check (Gao et al. 2024, arXiv:2410.07985)."""

from collections.abc import Iterator

from bench.datasets.tables import read_json_lines
from bench.graders.math.latex import clean_gold
from bench.tasks.base import Item
from bench.tasks.kinds.math import BoxedMath


class OmniMath(BoxedMath):
    def load(self) -> Iterator[Item[str]]:
        (path,) = self.files.values()
        for line, row in read_json_lines(path):
            difficulty = str(int(row["difficulty"]))
            # A domain reads "Mathematics -> Algebra -> …".
            subject = row["domain"][0].split(" -> ")[1].lower() if row["domain"] else "other"
            yield Item(
                id=str(line - 1),
                messages=self.messages(row["problem"]),
                key=clean_gold(row["answer"]),
                stratum=difficulty,
                groups={"subject": subject, "difficulty": difficulty},
            )


TASK = OmniMath
