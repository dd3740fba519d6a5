import pytest

from bench.suite.model import TaskSpec
from bench.tasks.registry import make_task


@pytest.fixture
def own(tmp_path):
    """Make an own task from a file's content, and return it with its items."""

    def make(type, content, language="en"):
        path = tmp_path / "items.txt"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        spec = TaskSpec(name="mine", category="Mine", file=path, type=type, language=language)
        task = make_task(spec, {path.name: path})
        return task, list(task.load())

    return make
