"""What the three types of a user's own task share: each row's id and labels."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from bench.datasets.item_files import Row, read_rows
from bench.suite.model import TaskSpec
from bench.tasks.base import Item, Key, Task

_LONGEST_LABEL = 200


class OwnTask(Task[Key]):
    def __init__(self, spec: TaskSpec, files: Mapping[str, Path]) -> None:
        super().__init__(spec, files)
        self.language: str = spec.language

    def items(self, make: Callable[[str, Row], Item[Key]]) -> Iterator[Item[Key]]:
        """The file's items. `make` gives a row's prompt and key."""
        (path,) = self.files.values()
        rows = read_rows(path, self.spec.encoding, self.notices.append)
        has_ids = any(row.text("id") for row in rows)
        places: dict[str, str] = {}
        for number, row in enumerate(rows):
            id = (_label(row, "id") or row.required("id")) if has_ids else str(number)
            if places.setdefault(id, row.place) != row.place:
                row.refuse(f"the id {id!r} is also that of {places[id]}", "Give each item an id of its own.")
            groups = {name: label for name in ("subject", "difficulty") if (label := _label(row, name))}
            cluster = _label(row, "cluster")
            yield replace(
                make(id, row),
                stratum=next(iter(groups.values()), ""),
                cluster=f"{self.spec.name}:cluster {cluster}" if cluster else None,
                groups=groups,
            )


def _label(row: Row, name: str) -> str:
    label = " ".join(row.text(name).split())
    if len(label) > _LONGEST_LABEL or not label.isprintable():
        row.refuse(
            f"`{name}` has control characters, or more than {_LONGEST_LABEL} characters",
            "Make it a short name.",
        )
    return label
