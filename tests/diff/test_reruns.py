import pytest

from agentdiff.diff import compare_cohorts
from agentdiff.diff.reruns import Rerun, final_report, plan_reruns
from agentdiff.model.run import Cohort
from tests.support.proof import adaptively, confirmed
from tests.support.scripted import call, repeats, run
from tests.support.simulate import FLAKY, STEADY

FLAKY_TASK = repeats(lambda n: run(task="other", passed=n > 0), 3)
WITH, WITHOUT = run(call("pay")), run()
BASE, HEAD = Cohort(ref="a", runs=[WITH] * 3 + FLAKY_TASK), Cohort(ref="b", runs=[WITHOUT] * 3 + FLAKY_TASK)


def test_only_the_suspected_task_runs_again_and_within_the_limit():
    report = compare_cohorts(BASE, HEAD)
    assert plan_reruns(report, done=3) == Rerun(("refund",), 7)
    assert plan_reruns(report, done=3, max_runs=9).repeats == 6
    assert plan_reruns(report, done=3, max_runs=3) is None


def test_a_confirmed_change_needs_no_more_runs():
    assert (
        plan_reruns(compare_cohorts(STEADY.cohort("a", 3), STEADY.but(dropped=(1,)).cohort("b", 3)), done=3)
        is None
    )


@pytest.mark.parametrize(
    ("head", "count", "verdict"),
    [
        (WITHOUT, 7, "yellow"),
        (WITH, 7, "green"),
        (WITHOUT, 1, "inconclusive"),
        (WITH, 1, "inconclusive"),
        (WITH, 0, "inconclusive"),
    ],
)
def test_fresh_runs_confirm_or_clear_a_suspect_if_there_are_enough(head, count, verdict):
    report = final_report(BASE, HEAD, [WITH] * count, [head] * count)
    assert (report.verdict, report.head.runs) == (verdict, 6 + count)


def test_a_second_look_does_not_test_what_the_first_did_not_suspect():
    fresh = ([WITH] * 7 + [run(call(tool), task="other", passed=True)] * 7 for tool in "ab")
    assert final_report(BASE, HEAD, *fresh).findings == ()


def test_a_change_in_one_flaky_task_is_caught_for_half_the_runs_of_ten_repeats():
    results = [adaptively(FLAKY, FLAKY.but(changed=(7,)), seed) for seed in range(10)]
    assert all("task-7" in [finding.task for finding in confirmed(report)] for report, _ in results)
    assert sum(runs for _, runs in results) <= 10 * 200 / 2


def test_two_looks_at_an_unchanged_agent_seldom_confirm_anything():
    assert sum(bool(confirmed(adaptively(FLAKY, FLAKY, seed)[0])) for seed in range(20)) <= 1
