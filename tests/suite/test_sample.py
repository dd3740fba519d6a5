from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from bench.suite.sample import sample_order

strata = st.dictionaries(st.text("abcdef0123", min_size=1, max_size=4), st.sampled_from("wxyz"), max_size=80)


@given(strata, st.randoms())
def test_the_order_of_rows_does_not_matter(drawn, random):
    rows = list(drawn.items())
    random.shuffle(rows)
    assert sample_order("task", dict(rows)) == sample_order("task", drawn)
    assert sorted(sample_order("task", drawn)) == sorted(drawn)


@given(strata)
def test_every_prefix_keeps_each_stratums_share(drawn):
    sizes, seen = Counter(drawn.values()), Counter()
    for taken, item_id in enumerate(sample_order("task", drawn), 1):
        seen[drawn[item_id]] += 1
        assert all(abs(seen[name] - taken * size / len(drawn)) < 1.5 for name, size in sizes.items())


def test_the_sample_is_not_the_first_rows_and_differs_by_task():
    ids = {str(number): "" for number in range(1000)}
    first = sample_order("one", ids)[:100]
    assert 400 < sum(map(int, first)) / 100 < 600
    assert len(set(first) & set(sample_order("two", ids)[:100])) < 25
