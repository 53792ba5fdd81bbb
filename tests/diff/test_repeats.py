"""What the runs of one process share is no evidence about the agent."""

import pytest
from msgspec.structs import replace

from agentdiff.model.run import Step
from tests.support.scripted import call, compared, only, run

A, B = call("a"), call("b")


def side(*makers, tasks=20):
    """One repeat for each maker, which is given the task's number."""
    return [
        replace(make(task), task=f"t{task}", repeat=str(repeat))
        for repeat, make in enumerate(makers)
        for task in range(tasks)
    ]


def passes(task):
    return run(A, B, passed=True)


def fails(task):
    return run(A, B, passed=False)


def swapped(task):
    return run(B, A, passed=True)


def test_one_failed_repeat_is_a_note_and_no_fall_in_pass_rate():
    report = compared(side(passes, passes, passes), side(passes, fails, passes))
    assert report.findings == ()
    assert "head 0% to 100%" in report.validity[0].summary
    assert report.power.pass_rate is None or report.power.pass_rate > 0.5


def test_the_same_failures_spread_over_the_repeats_are_red():
    head = side(*(lambda task, n=n: run(A, B, passed=task % 3 != n) for n in range(3)))
    assert compared(side(passes, passes, passes), head).verdict == "red"


def test_two_failed_repeats_of_three_are_suspected():
    report = compared(side(passes, passes, passes), side(fails, passes, fails))
    assert [(f.kind, f.evidence) for f in report.findings] == [("pass_rate", "suspected")]


def test_an_order_that_each_process_picks_is_no_change():
    assert compared(side(*[passes] * 5), side(*[swapped] * 4, passes)).verdict != "yellow"
    assert only(compared(side(*[passes] * 5), side(*[swapped] * 5))).kind == "order"


def test_runs_of_one_task_in_one_process_count_as_one():
    def many(*makers):
        return [replace(one, task="t") for one in side(*makers)]

    assert compared(many(passes, passes, passes), many(passes, fails, passes)).findings == ()


def test_a_small_steady_drift_between_repeats_does_not_hide_a_large_change():
    def tokens(size):
        return side(*(lambda task, n=n: run(A, input_tokens=size + 10 * n + task) for n in range(3)))

    assert only(compared(tokens(1000), tokens(3000))).kind == "tokens"


@pytest.mark.parametrize("status", [429, 503])
def test_runs_that_the_provider_failed_are_reported_as_that(status):
    def refused(task):
        return run(Step(kind="llm", name="m", is_error=True, status_code=status), passed=False)

    report = compared(side(*[passes] * 5), side(passes, refused, refused, refused, passes))
    assert (report.verdict, report.findings, report.head.passed.share) == ("inconclusive", (), 1)
    assert report.validity[0].summary.startswith(
        f"60 of 100 runs of head failed because the model provider answered HTTP {status}."
    )


def test_a_request_that_the_agent_got_wrong_is_its_own_failure():
    def rejected(task):
        return run(A, B, Step(kind="llm", name="m", is_error=True, status_code=400), passed=False)

    assert compared(side(*[passes] * 3), side(*[rejected] * 3)).verdict == "red"
