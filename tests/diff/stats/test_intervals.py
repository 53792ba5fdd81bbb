import numpy as np
import pytest
from scipy import stats

from agentdiff.diff.stats.intervals import pass_k, share_difference, student, wilson


@pytest.mark.parametrize(("count", "runs"), [(0, 3), (3, 3), (16, 20), (1, 1000)])
def test_a_rate_has_wilsons_interval(count, runs):
    assert wilson(count, runs) == pytest.approx(stats.binomtest(count, runs).proportion_ci(method="wilson"))


@pytest.mark.parametrize("freedom", [1, 2, 3, 4, 8, 100])
def test_students_t_is_within_a_percent(freedom):
    assert student(freedom) == pytest.approx(stats.t.ppf(0.975, freedom), rel=0.01)


def test_a_different_mix_of_tasks_is_no_difference_in_share():
    base, n_base, head, n_head = np.array([[90, 1], [100, 10], [9, 10], [10, 100]])
    change, low, high = share_difference(base, n_base, head, n_head)
    assert change == pytest.approx(0)
    assert low < 0 < high


def test_pass_k_runs_to_the_fewest_repeats():
    assert pass_k(np.array([2, 4]), np.array([3, 4])) == pytest.approx((5 / 6, 2 / 3, 1 / 2))
