import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench.graders.thinking import split_reply, unknown_markers


def split_thinking(content, **how):
    parts = split_reply(content, **how)
    return parts.thinking, parts.answer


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
        "<think>draft</think>final\n\n<think>",
        "<think>draft</think>final\n<think>\n</think>",
        "<mm:think>draft</mm:think>final",
        "<ernie:think>draft</ernie:think><response>\nfinal\n</response>",
        "<ifm|think_faster>draft</ifm|think_faster>final",
        "<think:6124c78e>draft</think:6124c78e>final",
        "Here is my thought process:\ndraft\nHere is my response:\nfinal",
        "Here's my thought process: draft Here's my response: final",
        "<|open|>think<|sep|>draft<|close|>think<|sep|><|open|>response<|sep|>final<|close|>response<|sep|>",
        " to=self<|message|>draft<|eom|><|start|>assistant to=user<|message|>final<|eot|>",
        "<|im_start|>think\ndraft\n<|im_start|>answer\nfinal<|im_end|>",
        "<|im_start|>thinkdraft<|im_start|>answer: final",
        "<|channel|>analysis<|message|>draft<|end|>final",
        "<|channel|>analysis<|message|>draft<|end|><|start|>assistant\nfinal",
        "<|start|>assistant<|channel|>analysis<|message|>draft<|channel|>final<|message|>final<|end|>",
        "<|channel|>analysis<|message|>draft<|end|><|channel|>final <|constrain|>json<|message|>final",
        "<|channel|>analysis<|message|>draft<|end|><|start|>assistant<|channel|>commentary<|message|>final",
    ],
)
def test_each_format_is_split(content):
    assert split_thinking(content) == ("draft", "final")
    assert not split_reply(content).opened_unseen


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
        ("draft</mm:think>final", "final"),
        ("draft[/THINK] final", "final"),
        ("We add.assistantfinalIt is 4.", "It is 4."),
        ("draft<|close|>think<|sep|><|open|>response<|sep|>final<|close|>message<|sep|>", "final"),
        ("draft<|end|><|start|>assistant<|channel|>final<|message|>final", "final"),
        ("draft</think>second draft</think>final", "final"),
        ("I may write `<think>` here.\n</think>\nfinal", "final"),
        ("```python\nx = 1\n</think>\n```python\nx = 2\n```", "```python\nx = 2\n```"),
    ],
)
def test_a_closing_tag_alone_ends_thinking(content, answer):
    assert split_thinking(content)[1] == answer
    assert split_reply(content).opened_unseen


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
        "Here is my thought process: I add them. It is 4.",
        "Here is my response: it is 4.",
        "thought\nis a noun",
        "finally, it is 4",
        "ChatML ends a turn with `<|im_end|>` and a line break.",
        "It costs 4, not <s>5</s>",
        "So it is <|begin_of_box|>19<|end_of_box|>",
        "<p>Use std::vector<int>",
        "<answer>4</answer> is the form to use",
    ],
)
def test_a_tag_that_is_only_mentioned_stays(answer):
    assert split_thinking(answer) == ("", answer)
    assert not split_reply(answer).opened_unseen
    assert split_thinking(f"<think>draft</think>\n{answer}") == ("draft", answer)


@pytest.mark.parametrize(
    "content",
    [
        "thought\nThe answer is (D). I should still",
        "Here is my thought process:\nThe answer is (D). But",
        "Here are my reasoning steps:\nThe answer is (D). But",
        "analysisThe answer is (D). But",
    ],
)
def test_thinking_that_opens_with_plain_words_and_is_cut_leaves_no_answer(content):
    assert split_reply(content, truncated=True).answer == ""


def test_cut_thinking_that_is_sent_again_as_content_is_no_answer():
    thinking = "The answer is (D), I think. Let me check the other options first, starting with"
    for content in (thinking, f"{thinking} the\n", thinking.removesuffix(" with")):
        assert split_reply(content, reasoning=thinking, truncated=True).answer == ""
    assert split_reply("The answer is (D)", reasoning=thinking, truncated=True).answer == "The answer is (D)"
    assert split_reply("It is 4.", reasoning="It is 4.").answer == "It is 4."


@pytest.mark.parametrize(
    "content",
    [
        "final<|im_end|>",
        "final\n<|eot_id|>\n<|end_of_text|>",
        "final<end_of_turn>\n<eos>",
        "final<end_of_utterance>",
        "final<turn|>",
        "final </s>",
        "final<｜end▁of▁sentence｜>",
        "final[|endofturn|]",
        "final<seed:eos>",
        "final<|any_new_name|>",
        "final\n<think>",
        "final<|im_end|>\n<|im_start|>user\nAnd now?<|im_end|>\n<think>More",
        "<|channel|>final<|message|>final<|return|>",
        "<|START_RESPONSE|>final<|END_RESPONSE|>",
    ],
)
def test_leaked_tokens_are_no_part_of_the_answer(content):
    parts = split_reply(content)
    assert (parts.thinking, parts.answer, parts.opened_unseen) == ("", "final", False)


def test_answer_tags_are_dropped_only_after_thinking():
    tagged = "<answer>\nfinal\n</answer>"
    assert split_reply(tagged, reasoning="draft").answer == "final"
    assert split_reply(f"<think></think>{tagged}").answer == "final"
    assert split_reply(tagged).answer == tagged


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("<|ponder|>Hm.<|/ponder|>It is 4.", ["<|ponder|>", "<|/ponder|>"]),
        ("<inner_thoughts>Hm.</inner_thoughts>It is 4.", ["<inner_thoughts>", "</inner_thoughts>"]),
        ("[THINKING]Hm.[/THINKING]It is 4.", ["[THINKING]", "[/THINKING]"]),
        (
            "It is 4.\n<start_of_turn>user\n[INST] <|user|> <|user|>",
            ["<start_of_turn>", "[INST]", "<|user|>"],
        ),
        ("<｜Assistant｜>It is 4.", ["<｜Assistant｜>"]),
        ("thought\nHm. It is 4.", ["thought"]),
        ("<html><body><b>4</b></body></html> <<Title>> [NAME] [thinking of you]", []),
        ("<answer><reason>Sums.</reason><analysis>4</analysis></answer>", []),
        ("std::vector<Thought> a; p <|> q; <a|b>, <|x|>, E[|X_n|]; x <| y |> z", []),
        ("Write `<|user|>` or '<|system|>'.\n```\n<|assistant|>\n```", []),
        ("Models open with <think>, and box it: <|begin_of_box|>4<|end_of_box|>.", []),
    ],
)
def test_unknown_markers_are_found(answer, expected):
    assert unknown_markers(answer) == expected


prose = st.text("ab (C).\n{}\\")


@given(prose, prose)
def test_any_prose_comes_back_from_its_side_of_the_tag(thinking, answer):
    assert split_thinking(f"<think>{thinking}</think>{answer}") == (thinking.strip(), answer.strip())
    assert split_thinking(f"<think>{thinking}") == (thinking.strip(), "")
    assert split_thinking(answer) == ("", answer.strip())
