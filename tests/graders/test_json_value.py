import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench.graders.json_value import read_json, same_json

VALUE = '{"a": [1, "}"]}'


@pytest.mark.parametrize(
    ("reply", "passage"),
    [
        (VALUE, VALUE),
        (f"Here it is:\n```json\n{VALUE}\n```\nAnything else?", VALUE),
        (f"```json {VALUE}```", VALUE),
        (f"The record {VALUE} has one key [1].", VALUE),
        (f"The answer is **{VALUE}**.", VALUE),
        (f'Draft:\n{{"a": 2}}\nFinal answer: {VALUE}', VALUE),
        (f'```json\n{{"a": \n```\nSorry, that was cut:\n```json\n{VALUE}\n```', VALUE),
        (f'{VALUE}\nAn empty record would be {{"a": []}} instead.', VALUE),
        (f"{VALUE}\nConfidence: 0.9", VALUE),
        (f"For {{name}} and [this link], take {VALUE}", VALUE),
        (f"It lies in [0, 1), so:\n{VALUE}", VALUE),
        (f"[{VALUE}]", f"[{VALUE}]"),
        ("The result is 42.", "42"),
        ("<|begin_of_box|>42<|end_of_box|>", "42"),
        ("```json\ntrue\n```", "true"),
        ('Die Antwort lautet: "Oslo"', '"Oslo"'),
        ("There are 3 of them, I think.", None),
        (f'{{"outer": {VALUE}', None),
        (f'{{"outer": {VALUE},}}', None),
        (f'{VALUE}\nOr rather:\n{{"a": [2', None),
        (f'It is {{"a": 2}} or {VALUE}.', None),
        (f"{{'outer': {VALUE}}}", None),
        (f"{{outer: {VALUE}}}", None),
        ('{"a": NaN}', None),
        ("[" * 100 + "]" * 100, None),
        ("[" * 10**5 + "]" * 10**5, None),
        ("1" * 10**5, None),
    ],
    ids=lambda value: str(value)[:40],
)
def test_the_value_that_a_reply_gives(reply, passage):
    found = read_json(reply, like={})
    assert (found and found.passage) == passage


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ({"a": 1, "b": 2}, {"b": 2.0, "a": 1}, True),
        ({"Köln": "ü"}, {"Ko\u0308ln": "u\u0308"}, True),
        ([1, 2], [2, 1], False),
        ([1], [1, 1], False),
        ({"a": True}, {"a": 1}, False),
        ({"a": "1"}, {"a": 1}, False),
        ({"a": None}, {}, False),
        ("Oslo", "oslo", False),
    ],
)
def test_equal_values(one, other, same):
    assert same_json(one, other) == same_json(other, one) == same


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=6,
)


@given(
    values, st.sampled_from([None, 2]), st.sampled_from(["%s", "So:\n```json\n%s\n```\nDone.", "It is %s."])
)
def test_any_value_is_read_back(value, indent, frame):
    found = read_json(frame % json.dumps(value, indent=indent, ensure_ascii=False), like=value)
    assert found.value == value


@given(st.text('[]{}":,\\ 1a`\n'))
def test_a_passage_is_always_valid_json_from_the_reply(reply):
    if found := read_json(reply):
        assert found.passage in reply
        assert json.loads(found.passage) == found.value
