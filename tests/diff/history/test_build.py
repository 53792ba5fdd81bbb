import numpy as np
import pytest

from agentdiff.diff.history.build import build_history
from agentdiff.diff.history.result import Point
from agentdiff.model.run import MISSING_PARENT, Run, Step
from tests.support.histories import REFS, simulated


def points(count):
    return [Point(ref=str(at), name=str(at)) for at in range(count)]


def drawn(chances, seed):
    return build_history(points(len(chances)), *simulated(np.random.default_rng(seed), chances), "commits")


def history(refs, order="commits"):
    at = np.repeat(np.arange(len(refs)), list(map(len, refs)))
    return build_history(points(len(refs)), [run for runs in refs for run in runs], at, order)


def test_one_bad_night_is_an_outlier_and_no_change_point():
    found = [drawn(np.where(np.arange(REFS) == night, 0.3, 0.9), night) for night in (*range(0, REFS, 4), 49)]

    assert sum(bool(each.changes) for each in found) <= 1
    assert 8 in found[2].series[0].outliers
    assert "the latest stands apart in pass rate" in found[-1].summary


def test_a_fall_is_placed_within_one_ref():
    places = range(6, 45, 4)

    found = [drawn(np.where(np.arange(REFS) < at, 0.9, 0.7), at).changes for at in places]

    assert (
        sum([abs(c.point - at) <= 1 for c in own] == [True] for own, at in zip(found, places, strict=True))
        >= 9
    )


def test_a_slow_decline_is_one_gradual_change():
    [change] = drawn(np.linspace(0.9, 0.6, REFS), 0).changes

    assert change.gradual
    assert change.summary.startswith("pass rate fell gradually")
    assert change.before - change.after == pytest.approx(0.27, abs=0.06)


def test_a_regression_and_its_fix_are_both_marked_in_a_short_history():
    refs = [
        [Run(task=f"t{n}", passed=passes or n > 1) for n in range(4)] * 3
        for passes in [1] * 3 + [0] * 4 + [1] * 3
    ]

    assert [(c.point, c.direction, c.after) for c in history(refs).changes] == [
        (3, "worse", 0.5),
        (7, "better", 1),
    ]


def test_a_hard_task_that_joins_the_suite_is_no_change():
    easy, hard = [Run(task="easy", passed=True)] * 3, [Run(task="hard", passed=False)] * 3

    found = history([easy] * 6 + [easy + hard] * 6)

    assert (found.changes, found.refs[-1].pass_rate, found.validity[0].kind) == ((), 0.5, "task_mix")


def test_a_task_that_was_rerun_weighs_the_same_and_unknown_is_not_zero():
    runs = [Run(task="a", passed=True, cost_usd=1.0), *[Run(task="b", passed=False, cost_usd=3.0)] * 9]

    first, second = history([runs, [Run(task="a"), Run(task="b")]]).refs

    assert (first.pass_rate, first.cost_usd) == (0.5, 2)
    assert (second.pass_rate, second.cost_usd, second.p50_ms) == (None, None, None)


def test_lost_spans_and_outages_are_no_change_in_the_agent():
    whole = [Run(task="a", passed=True, steps=[Step(kind="tool", name="search")])] * 4
    lost = [
        Run(task="a", passed=True, incomplete=(MISSING_PARENT,)),
        Run(task="a", passed=False, status_code=503),
    ] * 3

    found = history([whole] * 6 + [whole + lost] * 6)

    assert found.changes == ()
    assert "some evidence is missing" in found.summary


def test_repeats_that_disagree_widen_the_interval():
    def width(passes):
        runs = [Run(task=f"t{t}", repeat=str(r), passed=passes(t, r)) for t in range(20) for r in range(4)]
        low, high = history([runs], "none").series[0].intervals[0]
        return high - low

    assert width(lambda task, repeat: repeat > 0) > 2 * width(lambda task, repeat: (task + repeat) % 4 > 0)
