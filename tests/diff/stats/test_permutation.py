import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from agentdiff.diff.stats.permutation import Maximum, at_least, clean_split_bound, count_sums, rank_sums


def counts(*cells):
    return count_sums(*np.array(cells).T)


def ranks(base, head):
    values = np.array([*base, *head], dtype=float)
    order = values.argsort()
    return rank_sums(values[order], order >= len(base), np.zeros(1, dtype=np.int64))


def fisher(n_base, n_head, base, head):
    null = stats.hypergeom(n_base + n_head, base + head, n_head)
    return min(null.cdf(head), null.sf(head - 1))


@given(st.integers(1, 40), st.integers(1, 40), st.data())
def test_a_count_has_the_tail_of_fishers_test(n_base, n_head, data):
    cell = n_base, n_head, data.draw(st.integers(0, n_base)), data.draw(st.integers(0, n_head))
    assert counts(cell).tail[0] == pytest.approx(fisher(*cell))


@pytest.mark.parametrize("cell", [(5000, 5000, 1000, 1150), (9000, 300, 180, 18), (300, 9000, 1, 250)])
def test_a_large_count_is_approximated_without_overstating_it(cell):
    assert 0.8 * fisher(*cell) <= counts(cell).tail[0] <= 4 * fisher(*cell)


@given(*[st.lists(st.integers(0, 4), min_size=1, max_size=5)] * 2)
def test_ranks_with_ties_have_the_tail_found_by_trying_every_deal(base, head):
    scores = stats.rankdata([*base, *head])
    sums = np.array([sum(deal) for deal in itertools.combinations(scores, len(head))])
    seen = scores[len(base) :].sum()
    assert ranks(base, head).tail[0] == pytest.approx(min((sums <= seen).mean(), (sums >= seen).mean()))


def test_many_ranks_have_wilcoxons_tail():
    base, head = np.random.default_rng(0).normal([[0], [0.4]], size=(2, 100))
    expected = stats.mannwhitneyu(base, head).pvalue / 2
    assert ranks(base, head).tail[0] == pytest.approx(expected, rel=0.05)


def test_thirty_tasks_that_agree_are_certain_at_one_repeat():
    tail, rising = counts(*[(1, 1, 1, 0)] * 30).combined(np.arange(30))
    assert (tail, rising) == (pytest.approx(2**-30), False)


def test_a_feature_that_cannot_reach_a_tail_does_not_count_against_it():
    sums = counts((5, 5, 5, 0), *[(5, 5, 1, 0)] * 100)
    maximum = Maximum([(sums, np.arange(101), np.ones(101))])
    assert maximum(sums.tail[:1])[0] == pytest.approx(2 / 252)


def test_the_chance_of_several_hits_is_binomial_when_their_chances_are_equal():
    assert at_least(np.full(20, 0.1), 6) == pytest.approx(stats.binom.sf(5, 20, 0.1))


def test_a_clean_split_is_rare_from_six_runs_unless_one_side_has_only_one():
    assert clean_split_bound(3, 3) == clean_split_bound(2, 4) == 1 / 32
    assert min(clean_split_bound(2, 2), clean_split_bound(2, 3), clean_split_bound(1, 5)) > 1 / 32
