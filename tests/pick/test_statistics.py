import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench.analysis.stats.losses import Sample
from bench.analysis.stats.rates import slowdown, student
from bench.pick.bounds import thresholds
from bench.pick.decision import Marks, Trial
from bench.pick.design import Design
from bench.store.picks import Standing
from perf import pick


def test_the_thresholds_are_pococks_for_his_spending():
    # Lan and DeMets (1983) give these for five equal looks and a one-sided 2.5%.
    shares = [0.2, 0.4, 0.6, 0.8, 1]
    found = thresholds(shares, [0.025 * np.log(1 + (np.e - 1) * share) for share in shares])
    assert found == pytest.approx([2.44, 2.43, 2.41, 2.40, 2.39], abs=0.01)


@given(st.integers(0, 50), st.integers(0, 50), st.integers(1, 500), st.floats(0.5, 4))
def test_the_bounds_hold_the_loss_and_have_the_z_asked_for(lost, won, same, z):
    values = np.array([1.0] * lost + [-1.0] * won + [0.0] * same)
    sample = Sample.of(values, np.full(len(values), 1 / len(values)), np.arange(len(values)))
    assert -1 < sample.bound(-z) < sample.loss < sample.bound(z) < 1
    assert (sample.z(sample.bound(z)), sample.z(sample.bound(-z))) == pytest.approx((z, -z), abs=1e-3)


@pytest.mark.parametrize("candidates", [1, 5])
def test_candidates_at_the_margin_are_seldom_picked(candidates):
    picks, trial = 600, pick.quick_trial(candidates)
    verdicts = pick.simulate(trial, [pick.MARGIN] * candidates, 0.1, picks, seed=1)[1]
    assert pick.picked(verdicts, picks) < 0.05 + 2 * np.sqrt(0.05 * 0.95 / picks)


def test_half_of_the_replies_are_saved():
    saved, verdicts = pick.simulate(pick.quick_trial(5), pick.LOSSES, 0.1, 200, seed=2)
    assert (saved > 0.5, pick.picked(verdicts, 200) > 0.9) == (True, True)


def test_early_looks_do_not_depend_on_the_number_of_candidates():
    assert pick.quick_trial(1).looks[:-1] == pick.quick_trial(8).looks[:-1]
    assert pick.quick_trial(1).looks[-1].z_within < pick.quick_trial(8).looks[-1].z_within


def test_failed_items_cannot_help_a_candidate_to_either_verdict():
    trial = Trial(Design({"a": 1}, {"a": 400}, {"a": 400}, 1), 3, 400)
    right, failing = np.ones(400), np.where(np.arange(400) % 5, 1.0, 0.0)
    assert trial.decide(Marks(right, right), Marks(right, right)).verdict is Standing.WITHIN
    assert trial.decide(Marks(right, right), Marks(failing, failing)).verdict is Standing.WORSE
    assert trial.decide(Marks(right, right), Marks(failing, right)).verdict is Standing.UNDECIDED


@pytest.mark.parametrize(("freedom", "quantile"), [(1, 12.706), (2, 4.303), (4, 2.776), (30, 2.042)])
def test_students_t(freedom, quantile):
    assert student(0.975, freedom) == pytest.approx(quantile, abs=0.002)


def test_the_interval_of_a_slowdown_holds_the_true_one():
    luck = np.random.default_rng(0)
    found = [slowdown(luck.lognormal(4, 0.02, 5), 0.9 * luck.lognormal(4, 0.05, 5), 0.05) for _ in range(500)]
    assert 0.92 < np.mean([each.low < 0.1 < each.high for each in found]) < 0.98
    assert slowdown([100], [90, 90], 0.05) == (pytest.approx(0.1), None, None)
