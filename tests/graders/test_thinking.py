import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench.graders.thinking import opens_unseen, split_thinking


@pytest.mark.parametrize(
    "content",
    [
        "<think>draft</think>final",
        "\n<think>\ndraft\n</think>\n\n\nfinal\n",
        "<THINK>draft</THINK> final",
        "<thinking>draft</thinking>final",
        "<thought>\ndraft\n</thought>\nfinal",
        "<seed:think>draft</seed:think>final",
        "[THINK]draft[/THINK]final",
        "◁think▷draft◁/think▷final",
        "<think>draft</think>\n<answer>\nfinal\n</answer>",
        "<think>draft</think><response>final</response>",
        "<|START_THINKING|>draft<|END_THINKING|><|START_RESPONSE|>final<|END_RESPONSE|>",
        "<|begin_of_thought|>draft<|end_of_thought|>\n<|begin_of_solution|>final<|end_of_solution|>",
        "<|inner_prefix|>draft<|inner_suffix|>final",
        "<|channel>thought\ndraft<channel|>final",
        "Here are my reasoning steps:\ndraft\n[BEGIN FINAL RESPONSE]\nfinal\n[END FINAL RESPONSE]<|end|>",
        "<|channel|>analysis<|message|>draft<|end|><|start|>assistant<|channel|>final<|message|>final<|return|>",
        "<think>draft</think>final\n</think>",
        "final\n<think>draft</think>",
    ],
)
def test_each_format_is_split(content):
    assert split_thinking(content) == ("draft", "final")
    assert not opens_unseen(content)


def test_gpt_oss_without_its_special_tokens():
    assert split_thinking("analysisWe add.assistantfinalIt is 4.") == ("We add.", "It is 4.")


@pytest.mark.parametrize(
    "content",
    [
        r"<think>So \boxed{7}, or",
        "<think>The answer is (C). I must end with `</think>` and then",
        "<think>one</think>The answer is (C).\n<think>Or is it",
        "[THINK]The answer is (C).</think>",
        "<|channel|>analysis<|message|>The answer is (C)",
    ],
)
def test_thinking_that_never_ends_leaves_no_answer(content):
    thinking, answer = split_thinking(content)
    assert thinking
    assert answer == ""


@pytest.mark.parametrize(
    ("content", "answer"),
    [
        ("draft\n</think>\n\nfinal", "final"),
        ("draft.</think>final", "final"),
        ("It is (A). </think> final", "final"),
        ("draft</think>", ""),
        ("draft</think>second draft</think>final", "final"),
        ("I may write `<think>` here.\n</think>\nfinal", "final"),
        ("```python\nx = 1\n</think>\n```python\nx = 2\n```", "```python\nx = 2\n```"),
    ],
)
def test_a_closing_tag_alone_ends_thinking(content, answer):
    assert split_thinking(content)[1] == answer
    assert opens_unseen(content)


@pytest.mark.parametrize(
    "answer",
    [
        "Strip `<think>` and `</think>` first.",
        "Models close with the </think> tag.",
        "Models open with <think> and go on.",
        'print(text.split("</think>")[-1])',
        'sample = "<think>a</think>b"',
        "Use `re.sub('.*</think>\\s*', '', text)` for that.",
        "```xml\n<think>\nplan\n</think>\n```",
        "```python\nif line.endswith('x</think>'):\n    pass\n```\nDone.",
        "Analysis of the options follows.",
        "<answer>4</answer> is the form to use",
    ],
)
def test_a_tag_that_is_only_mentioned_stays(answer):
    assert split_thinking(answer) == ("", answer)
    assert not opens_unseen(answer)
    if not answer.startswith("<answer>"):
        assert split_thinking(f"<think>draft</think>\n{answer}") == ("draft", answer)


prose = st.text("ab (C).\n{}\\")


@given(prose, prose)
def test_any_prose_comes_back_from_its_side_of_the_tag(thinking, answer):
    assert split_thinking(f"<think>{thinking}</think>{answer}") == (thinking.strip(), answer.strip())
    assert split_thinking(f"<think>{thinking}") == (thinking.strip(), "")
    assert split_thinking(answer) == ("", answer.strip())
