import json
from collections import UserList, deque
from decimal import Decimal
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench.sandbox.inside.results import describe
from bench.sandbox.outputs import same_text, same_value


@pytest.mark.parametrize(
    ("output", "expected", "same"),
    [
        ("\n\n a b \r\n c\n\n", "a b\nc", True),
        ("a\n\nb", "a\nb", False),
        ("a  b", "a b", False),
        ("1  2", "1 2", True),
        ("1.0 1e3 -0 007 1_0", "1 1000 0 7 10", True),
        ("1.0 a", "1 a", False),
        ("1 2 3", "1 2", False),
        ("1", "1 2", False),
        ("0.3333333", "0.33333333", False),
        ("50000000000000001", "50000000000000000", False),
        ("inf", "Infinity", True),
        ("nan", "nan", True),
        ("nan", "NaN", False),
        ("sNaN", "1", False),
        ("1e99999999999999999999", "1", False),
        ("\ud800", "1", False),
        ("yes", "Yes", False),
        ("", "\n", True),
        ("", "0", False),
    ],
)
def test_text(output, expected, same):
    assert same_text(output, expected) is same


small = st.integers(-1, 2)
leaves = st.none() | st.booleans() | small | st.sampled_from([0.5, 1.0, 0.1, "", "1", "array"])
keys = st.sampled_from(["mapping", "array", "other"])
expected_values = st.recursive(
    leaves, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(keys, inner, max_size=2), max_leaves=4
)


def disguises(value):
    """Python values that look like `value`. Some equal it and some do not."""
    if isinstance(value, list):
        kinds = st.sampled_from([list, list, UserList, tuple, deque])
        return st.builds(lambda kind, parts: kind(parts), kinds, st.tuples(*map(disguises, value)))
    if isinstance(value, dict):
        return st.fixed_dictionaries({key: disguises(part) for key, part in value.items()})
    if isinstance(value, int | float):
        return st.sampled_from([value, float(value), Fraction(value), Decimal(repr(+value)), complex(value)])
    return st.just(value) | leaves


@given(st.data(), expected_values)
def test_a_result_compares_on_the_host_as_it_would_in_its_own_process(data, expected):
    result = data.draw(disguises(expected))
    assert same_value(describe(result), json.dumps(expected)) == (result == expected)


@pytest.mark.parametrize(
    "forged", ["", "[" * 4000, "{}", '{"mapping": 1}', '{"mapping": [[[], 1]]}', "1 " * 9999]
)
def test_a_forged_result_is_just_wrong(forged):
    assert not same_value(forged, "1")
