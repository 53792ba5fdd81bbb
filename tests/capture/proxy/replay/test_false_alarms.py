import pytest

from tests.support.replayed import Experiment


def test_an_unchanged_agent_replays_whole_although_its_tickets_are_new():
    assert Experiment(tasks=3).outcome(seed=0) == (False, 1)


@pytest.mark.slow
@pytest.mark.timeout(1200)
def test_at_most_one_comparison_in_twenty_confirms_anything_when_half_the_runs_go_live():
    found, shares = zip(*map(Experiment(tasks=4, noise=0.3).outcome, range(200)), strict=True)
    assert sum(found) <= 10 and 0.5 < sum(shares) / 200 < 0.8
