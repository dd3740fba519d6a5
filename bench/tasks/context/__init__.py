"""Generated questions on a long text, with one task for each length.

dice     choices that follow from a seed
words    the names and the sentences between the facts
facts    a text's questions, and the facts that answer them
text     those facts, spread through a text of any length
task     the items and their grading
"""

from bench.tasks.context.task import Context as TASK  # noqa: N814

__all__ = ["TASK"]
