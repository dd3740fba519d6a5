"""GLM's box marks are a box for the readers, and invisible to the instruction checkers."""

import json

import pytest


@pytest.mark.parametrize(
    ("task", "item", "reply"),
    [
        ("omni_math_gen", "617", "So it is <|begin_of_box|>19<|end_of_box|>."),
        ("omni_math_gen", "617", "<think>Hm.</think><|begin_of_box|>19<|end_of_box|><|user|>"),
        ("mmlu_pro", "6355", "Not (A). So it is <|begin_of_box|>D<|end_of_box|>, as shown."),
        ("ifeval", "219", '<|begin_of_box|>"The night was long and the jokes were longer."<|end_of_box|>'),
    ],
)
def test_an_imported_reply_with_box_marks_is_correct(bench, mirror, tmp_path, task, item, reply):
    (tmp_path / "replies.jsonl").write_text(json.dumps({"id": item, "reply": reply}))
    done = bench("import", "replies.jsonl", "--task", task, "--name", "glm", "--json")
    assert json.loads(done.stdout)["tasks"][task]["score"] == 100
