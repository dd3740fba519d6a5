"""The choice reader on real replies. Those that were in doubt are model-labelled with a careful reading."""

import pytest

from bench.graders.choice.reader import read_choice
from bench.graders.thinking import split_reply
from tests.support import recorded


@pytest.mark.parametrize(
    ("model", "most_missed", "correct_without_label"),
    [
        ("de-qwen2.5-32b", 0.02, 262),
        ("llama3-8b-awq", 0.02, 0),
        ("gemma-4-12b", 0.005, 11),
        ("phi-3-mini", 0.005, 117),
    ],
)
def test_few_choices_are_missed_and_none_is_guessed(shared, model, most_missed, correct_without_label):
    rows = recorded(shared / "replies" / "read" / f"choice-{model}.jsonl.gz")
    rows = [row for row in rows if not row.get("ambiguous")]
    misread, correct = [], 0
    for row in rows:
        answer = split_reply(row["reply"]).answer
        choice = read_choice(answer, row["options"])
        assert not choice.letter or choice.passage in answer
        if "careful" not in row:
            correct += choice.letter == row["gold"]
        elif choice.letter != row["careful"]:
            misread.append(choice.letter)
    assert len(misread) <= most_missed * len(rows)
    assert not any(misread)
    assert correct == correct_without_label
