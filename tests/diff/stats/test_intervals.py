import numpy as np
import pytest
from scipy import stats

from agentdiff.diff.stats.intervals import pass_k, student, student_tail, wilson


@pytest.mark.parametrize(("count", "runs"), [(0, 3), (3, 3), (16, 20), (1, 1000)])
def test_a_rate_has_wilsons_interval(count, runs):
    assert wilson(count, runs) == pytest.approx(stats.binomtest(count, runs).proportion_ci(method="wilson"))


@pytest.mark.parametrize("freedom", [1, 2, 3, 4, 8, 100])
def test_students_t_is_within_a_percent(freedom):
    assert student(freedom) == pytest.approx(stats.t.ppf(0.975, freedom), rel=0.01)


def test_students_tail_agrees_with_scipy():
    for freedom in (2, 4, 8.5, 100):
        for t in (0.5, 2, 3, 6):
            assert student_tail(t, freedom) == pytest.approx(stats.t.sf(t, freedom), rel=0.15)


def test_pass_k_runs_to_the_fewest_repeats():
    assert pass_k(np.array([2, 4]), np.array([3, 4])) == pytest.approx((5 / 6, 2 / 3, 1 / 2))
