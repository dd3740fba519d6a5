"""The expected values were computed with scipy and statsmodels, or from the formula."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench.analysis.stats.means import Part
from bench.analysis.stats.paired import gap, holm, mcnemar, pairwise_p, rank_ranges
from bench.analysis.stats.sequential import Evidence, confidence_sequence, log_evidence


def differences(only_a, only_b, n):
    return Part(np.array([1.0] * only_a + [-1.0] * only_b + [0.0] * (n - only_a - only_b)), range(n))


def test_one_task():
    found = gap([differences(24, 9, 300)])
    assert (found.difference, found.stderr, found.p) == pytest.approx((0.05, 0.018961, 0.013531), abs=1e-6)


@pytest.mark.parametrize(("a", "b", "p"), [(5, 0, 0.0625), (6, 0, 0.03125), (7, 7, 1), (0, 0, 1)])
def test_exact_p(a, b, p):
    assert mcnemar(a, b) == mcnemar(b, a) == p


def test_exact_p_of_thousands_of_flips_is_near_the_normal_one():
    assert mcnemar(2062, 1938) == pytest.approx(0.0518, abs=5e-4)


@pytest.mark.parametrize(("flips", "n", "points"), [(30, 300, 5.11), (60, 300, 7.23), (30, 150, 10.23)])
def test_detectable_difference(flips, n, points):
    assert 100 * gap([differences(flips // 2, flips // 2, n)]).detectable == pytest.approx(points, rel=0.005)


def test_a_gap_that_the_exact_test_cannot_find_is_not_called_detectable():
    assert gap([differences(1, 0, 300)]).detectable == 6 / 300


def test_a_clean_sweep_of_two_items_a_task_proves_nothing():
    assert gap([Part(np.ones(2), "ab"), Part(np.zeros(2), "cd")]).p == 0.5


def test_three_flips_prove_nothing_whatever_the_normal_curve_says():
    found = gap([Part(np.ones(2), "ab"), Part(np.array([1.0, 0]), "cd")])
    assert (found.difference / found.stderr, found.p, found.detectable) == pytest.approx((3, 0.25, 1.5))


@pytest.mark.parametrize("items", [2, 3])
def test_equal_models_on_a_few_items_a_task_are_rarely_called_different(items):
    draws = np.random.default_rng(1).choice([-1.0, 0, 1], (1000, 9, items), p=[0.25, 0.5, 0.25])
    clusters = np.arange(9 * items).reshape(9, items).tolist()
    alarms = [gap(list(map(Part, tasks, clusters, [1, 1, 1, 3, 2, 1, 3, 2, 1]))).p < 0.05 for tasks in draws]
    assert np.mean(alarms) <= 0.06


def test_from_fifty_items_a_task_p_is_that_of_the_difference_over_its_error():
    first = differences(10, 2, 50)
    found = gap([first, Part(first.values, range(50, 100))])
    assert (found.difference / found.stderr, found.p) == pytest.approx((3.420744, 0.0006245), abs=1e-6)


@pytest.mark.parametrize(("n", "margin"), [(2, 0.841886), (300, 0.012221)])
def test_runs_that_never_differed_are_not_known_to_be_equal(n, margin):
    assert gap([differences(0, 0, n)]).margin == pytest.approx(margin, abs=1e-6)


def test_a_small_task_without_flips_keeps_its_doubt_in_a_mean():
    found = gap([Part(np.zeros(2), "ab", 3), Part(np.array([1.0, 0]), "cd", 1)])
    assert found.margin == pytest.approx(0.75 * 0.841886, abs=1e-6)


def test_holm_and_rank_ranges():
    raw = np.array([0.3, 0.012, 0.001, 0.04, 0.004, 0.02])
    assert holm(raw) == pytest.approx([0.3, 0.048, 0.006, 0.08, 0.02, 0.06])
    p = np.ones((4, 4))
    p[np.triu_indices(4, 1)] = raw
    assert rank_ranges(np.array([4.0, 3, 2, 1]), p) == [(1, 2), (1, 3), (2, 4), (3, 4)]


@given(st.integers(0, 10**6), st.integers(1, 3), st.integers(1, 2))
def test_testing_all_pairs_at_once_equals_testing_each(seed, task_count, cluster_size):
    random = np.random.default_rng(seed)
    runs = [
        Part(
            (random.random((3, 12)) < 0.5).astype(float),
            [i // cluster_size + 4 * t for i in range(12)],
            t + 1,
        )
        for t in range(task_count)
    ]
    each = gap([Part(part.values[0] - part.values[2], part.clusters, part.weight) for part in runs])
    assert pairwise_p(runs)[2, 0] == pytest.approx(each.p, abs=1e-6)


@pytest.mark.parametrize(
    ("values", "bound", "expected"),
    [
        ([1] * 8, 1, 13.416),
        ([1] * 9, 1, 22.925),
        ([1] * 24 + [0] * 50 + [-1] * 9, 1, 5.026093),
        ([2, -0.5, 0, 2, 1], 2, 1.223515),
    ],
)
def test_evidence(values, bound, expected):
    evidence = Evidence(bound)
    for value in values:
        evidence.add(value)
    assert evidence.value == pytest.approx(expected, rel=4e-5)
    assert np.exp(log_evidence(np.array(values), bound)[-1]) == pytest.approx(expected, rel=4e-5)


def test_looking_after_every_item_keeps_false_alarms_rare():
    draws = np.random.default_rng(2).choice([-1.0, 0, 1], (400, 1000), p=[0.1, 0.8, 0.1])
    assert np.mean([log_evidence(values, 1).max() >= np.log(20) for values in draws]) <= 0.05


def test_the_confidence_sequence_holds_the_true_gap_and_rules_out_none():
    values = np.random.default_rng(3).choice([-1.0, 0, 1], 500, p=[0.05, 0.75, 0.2])
    low, high = confidence_sequence(values, 1)
    assert 0.05 < low < 0.15 < high < 0.25
