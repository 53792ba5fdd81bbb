import pytest

from agentdiff.diff import compare_cohorts
from agentdiff.diff.reruns import Rerun, final_report, plan_reruns
from agentdiff.model.run import Cohort
from agentdiff.report import render
from tests.support.proof import confirmed, with_reruns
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
    reports = [with_reruns(FLAKY, FLAKY.but(changed=(7,)), seed)[0] for seed in range(6)]
    assert all("task-7" in [finding.task for finding in confirmed(report)] for report in reports)
    assert sum(report.head.runs for report in reports) <= 6 * 200 / 2


def test_two_looks_at_an_unchanged_agent_seldom_confirm_anything_and_mostly_end_green():
    reports = [with_reruns(FLAKY, FLAKY, seed)[0] for seed in range(10)]
    assert sum(bool(confirmed(report)) for report in reports) <= 1
    assert sum(report.verdict == "green" for report in reports) >= 8


def outcomes(passes, runs, task="refund", **fields):
    return repeats(lambda n: run(call("pay"), task=task, passed=n < passes, **fields), runs)


NOISY = [one for task in range(19) for one in outcomes(4, 5, f"other {task}")]


def after_reruns(first, fresh):
    """Each is the passes of base and of head in the task `refund`, then the runs on each side."""
    sides = [
        Cohort(ref=ref, runs=NOISY + outcomes(n, first[2])) for ref, n in zip("ab", first[:2], strict=True)
    ]
    assert plan_reruns(compare_cohorts(*sides), done=first[2]).tasks == ("refund",)
    return final_report(*sides, *(outcomes(passes, fresh[2]) for passes in fresh[:2]))


@pytest.mark.parametrize(
    ("first", "fresh", "verdict"),
    [
        ((5, 1, 5), (8, 2, 8), "red"),
        ((4, 1, 5), (6, 2, 8), "inconclusive"),
        ((4, 1, 5), (3, 2, 3), "inconclusive"),
        ((4, 1, 5), (7, 7, 8), "green"),
    ],
)
def test_the_first_runs_count_and_a_fall_is_cleared_only_when_fresh_runs_exclude_it(first, fresh, verdict):
    assert after_reruns(first, fresh).verdict == verdict


def test_a_task_that_ran_again_has_no_more_weight_in_any_figure():
    def side(ref, passes, cost, runs):
        others = [one for task in range(9) for one in outcomes(3, 3, f"t{task}", cost_usd=1.0)]
        flaky = outcomes(2, 3, "flaky", cost_usd=1.0)
        first = Cohort(ref=ref, runs=others + flaky + outcomes(passes, 3, cost_usd=cost))
        return first, outcomes(passes * 4, runs, cost_usd=cost)

    (base, more_base), (head, more_head) = side("a", 3, 1.0, 10), side("b", 0, 2.65, 10)
    report = final_report(base, head, more_base, more_head)
    assert report.verdict == "red"
    assert report.head.passed.share == report.overall.head_passed.share == pytest.approx((9 + 2 / 3) / 11)
    (budget,) = [budget for budget in report.budgets if budget.metric == "cost_usd"]
    assert (budget.status, budget.increase_pct) == ("within", pytest.approx(15))


def test_failures_here_and_there_are_rerun_when_base_never_fails():
    def side(failing):
        return Cohort(
            ref=str(failing), runs=[r for t in range(15) for r in outcomes(3 - (t < failing), 3, f"t{t}")]
        )

    assert plan_reruns(compare_cohorts(side(0), side(1)), done=3) is None
    assert {"t0", "t1"} < set(plan_reruns(compare_cohorts(side(0), side(2)), done=3).tasks)
    assert "Flaky" not in render(compare_cohorts(side(0), side(6)), "text")


def test_a_reliable_agent_that_starts_to_fail_15_percent_ends_red():
    agent = STEADY.but(tasks=15)
    assert sum(with_reruns(agent, agent.but(pass_rate=0.85), s)[0].verdict == "red" for s in range(10)) >= 8
