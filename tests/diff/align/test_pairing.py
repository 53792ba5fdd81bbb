from functools import cache

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy.optimize import linear_sum_assignment

from agentdiff.diff.align.pairing import pair_up

weights = arrays(
    np.int32, array_shapes(min_dims=2, max_dims=2, max_side=8), elements=st.integers(0, 9), fill=st.nothing()
)


def worth(table, pairing):
    assert sorted(i for i, _ in pairing if i is not None) == list(range(table.shape[0]))
    assert sorted(j for _, j in pairing if j is not None) == list(range(table.shape[1]))
    return sum(table[pair] for pair in pairing if None not in pair)


@given(weights)
def test_no_pairing_in_order_is_worth_more(table):
    @cache
    def best(i, j):
        if i == table.shape[0] or j == table.shape[1]:
            return 0
        return max(best(i + 1, j), best(i, j + 1), table[i, j] + best(i + 1, j + 1))

    assert worth(table, pair_up(table, [None] * table.shape[0], [None] * table.shape[1])) == best(0, 0)


@given(weights, st.sampled_from([None, 1]))
def test_a_parallel_group_gets_the_best_assignment_in_any_order(table, other_group):
    pairing = pair_up(table, [1] * table.shape[0], [other_group] * table.shape[1])
    assert worth(table, pairing) == table[linear_sum_assignment(table, maximize=True)].sum()
