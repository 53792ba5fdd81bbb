"""Which behaviours become causes, and which failures go with them."""

import pytest
from scipy.stats import binom

from agentdiff.diff import Settings, compare_cohorts
from agentdiff.diff.report import Count, Failures
from agentdiff.model.run import Step
from tests.support.places import needs_shared
from tests.support.proof import INDEPENDENT_FAILURES
from tests.support.scripted import call, compared, run
from tests.support.simulate import FLAKY, STEADY
from tests.support.trials import trial


def refunding(*, checks, tasks=4, others=5):
    """Five runs of each task. Orders 2 and up are not due, so a run that refunds them fails."""
    runs = [
        run(call("search"), task=f"help-{task}", passed=True, key=f"{checks}h{task}")
        for task in range(others)
    ]
    for task in range(tasks):
        refunds = task < 2 or not checks
        steps = [
            Step(kind="llm", name="m", output="Hello" if checks else "Hi"),
            call("lookup", id=task),
            *[call("check", id=task)] * checks,
            *[call("refund", id=task)] * refunds,
        ]
        failed = (f"assert {task}.5 == None",) if refunds and task >= 2 else ()
        runs.append(
            run(*steps, task=f"B-{task}", passed=not failed, failed_checks=failed, key=f"{checks}{task}")
        )
    return runs * 5


def test_the_earliest_behaviour_of_the_failing_runs_leads_and_the_fork_is_at_its_step():
    report = compared(refunding(checks=True), refunding(checks=False))
    [cause] = report.causes
    assert cause.summary == "Skips check: called in 20/45 → 0/45 runs; goes with 10 of 10 new failures"
    assert (cause.base, cause.head) == (Count(count=20, runs=45), Count(count=0, runs=45))
    assert (cause.tasks, cause.fails_with) == (("B-2", "B-3"), "assert 2.5 == None")
    assert (cause.pair.fork.base_step, cause.pair.fork.head_step) == (2, None)
    assert set(cause.findings) == {finding.id for finding in report.findings if finding.kind == "tool"}
    assert report.failures == cause.failures == Failures(explained=10, of=10)


def test_a_check_that_every_run_skips_leads_if_the_failing_step_comes_next():
    [cause] = compared(*(refunding(checks=checks, others=0) for checks in (True, False))).causes
    assert (cause.headline, cause.also) == ("Skips check", ("Calls refund",))
    assert cause.failures == Failures(explained=10, of=10)


def test_a_behaviour_of_every_run_goes_with_failures_only_if_they_are_most_of_its_runs():
    def linked(failing):
        head = [run(call("a"), passed=number >= failing) for number in range(20)]
        return compared([run(call("a"), call("b"), passed=True)] * 20, head).causes[0].failures

    assert linked(20) == Failures(explained=20, of=20)
    assert linked(8) is None


def test_one_argument_of_several_tools_is_one_cause():
    broken = STEADY.but(changed=(0, 1, 2), pass_rates=dict.fromkeys((0, 1, 2), 0))
    [cause] = compare_cohorts(STEADY.cohort("base", 5), broken.cohort("head", 5)).causes
    assert cause.headline.startswith("Passes another amount to ")
    assert cause.headline.endswith(" and 2 other tools")
    assert (len(cause.findings), cause.failures) == (3, Failures(explained=15, of=15))


def test_a_behaviour_that_no_test_found_is_given_with_its_link_and_no_evidence():
    def tasks(calling, failing):
        return [
            run(call("a"), *[call("b")] * (n in calling), task=str(n), passed=n not in failing)
            for n in range(40)
        ]

    # As many tasks gain the call as lose it, and four more fail for no visible reason.
    report = compared(tasks(range(8), ()), tasks(range(30, 38), [*range(8), 20, 21, 22, 23]))
    [cause] = report.causes
    assert (cause.headline, cause.evidence) == ("Skips b", None)
    assert cause.change == "in 8 of 12 failing runs and 0 of 28 passing runs"
    assert report.failures == Failures(explained=8, of=12)


def test_failures_with_no_behaviour_behind_them_are_counted_with_their_check():
    report = compared(run(call("a"), passed=True), run(call("a"), passed=False, failed_checks=("tone",)))
    assert (report.causes, report.failures, report.fails_with) == ((), Failures(explained=0, of=5), "tone")


def test_an_unchanged_agent_has_no_causes_though_its_failures_have_reasons():
    runs = [run(*[call("a")] * (n > 0), task=str(task), passed=n > 0) for task in range(20) for n in range(5)]
    report = compared(runs, runs)
    assert (report.causes, report.failures) == ((), None)


def test_an_accepted_change_is_no_cause():
    sides = run(call("a"), call("b")), run(call("a"))
    [finding] = compared(*sides).findings
    assert compared(*sides, accepted={finding.id: "meant"}).causes == ()


def test_failures_are_counted_over_all_runs_where_the_search_reads_a_sample():
    broken = FLAKY.but(tasks=6, dropped=(0, 1, 2), pass_rates=dict.fromkeys((0, 1, 2), 0))
    head = broken.cohort("head", 400)
    report = compare_cohorts(FLAKY.but(tasks=6).cohort("base", 30), head, Settings())
    failures = sum(not each.passed for each in head.runs)
    assert [cause.failures for cause in report.causes] == [Failures(explained=400, of=failures)] * 3


@pytest.mark.parametrize("case", INDEPENDENT_FAILURES, ids=lambda case: case.name)
def test_failures_that_are_independent_of_behaviour_seldom_get_a_cause(case):
    assert sum(case.caught(case.report(seed)) for seed in range(3)) <= binom.ppf(0.95, 3, case.target)


@needs_shared
def test_the_axi_trials_have_five_causes_and_the_lost_task_first():
    causes = compare_cohorts(trial("axi-github-mcp-eager"), trial("axi-github-mcp-search")).causes
    assert len(causes) <= 5
    assert (causes[0].tasks, causes[0].change) == (("run_then_jobs",), "called in 4/5 → 0/5 runs")
