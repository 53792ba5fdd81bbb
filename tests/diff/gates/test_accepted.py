"""An accepted fall in a noisy agent's pass rate, measured again."""

import random

import pytest

from agentdiff.diff.findings.accepted import extent_of
from tests.support.scripted import call, compared, run

TASKS = 20
CHANGES = {
    "every task falls a little": ([0.6] * TASKS, [0.3] * TASKS),
    "four tasks are lost": ([0] * 4 + [0.9] * 16, [0] * 6 + [0.9] * 14),
}


@pytest.mark.parametrize("trials", [6, pytest.param(60, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", CHANGES)
def test_the_same_change_mostly_stays_waived_and_a_larger_one_does_not(name, trials):
    rng, (accepted, larger) = random.Random(1), CHANGES[name]

    def report_on(rates, **settings):
        base, head = (
            [
                run(call("a"), task=f"t{at}", passed=rng.random() < rate)
                for at, rate in enumerate(side)
                for _ in range(5)
            ]
            for side in ([0.9] * TASKS, rates)
        )
        return compared(base, head, **settings)

    red = {"same": 0, "larger": 0, "total": 0}
    for _ in range(trials):
        seen = report_on(accepted)
        extents = {each.id: extent_of(each, seen) for each in seen.findings if each.evidence == "confirmed"}
        entries = {"accepted": dict.fromkeys(extents, "intended"), "extents": extents}
        for later, rates in zip(red, (accepted, larger, [0] * TASKS), strict=True):
            red[later] += report_on(rates, **entries).verdict == "red"
    print(name, red)
    assert red["same"] <= trials / 3 and red["larger"] >= 0.8 * trials and red["total"] == trials
