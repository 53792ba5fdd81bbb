from collections import Counter

import pytest
from scipy.stats import fisher_exact

from agentdiff.diff.rules.rates import p_of_rise
from agentdiff.diff.rules.results import Tally
from agentdiff.model.rules import Rule


def side(**tasks):
    breached, checked = (+Counter({task: pair[at] for task, pair in tasks.items()}) for at in (0, 1))
    return Tally(Rule(name="r"), checked=checked, breached=breached)


@pytest.mark.parametrize(
    ("base", "head"), [((2, 40), (11, 30)), ((5, 5), (5, 5)), ((1500, 9000), (1600, 9000))]
)
def test_one_task_is_fishers_test(base, head):
    expected = fisher_exact([[count, runs - count] for count, runs in (head, base)], "greater").pvalue
    assert p_of_rise(side(a=base), side(a=head)) == pytest.approx(expected, rel=0.01)


def test_more_runs_of_a_task_that_always_breaks_the_rule_are_no_rise():
    assert p_of_rise(side(a=(3, 3), b=(0, 30)), side(a=(30, 30), b=(0, 3))) == pytest.approx(1)


def test_breaches_in_a_task_that_base_lacks_still_count():
    assert p_of_rise(side(a=(1, 30)), side(a=(1, 30), b=(20, 20))) < 0.001
