import pytest
from msgspec.structs import replace

from agentdiff.diff import compare_cohorts
from agentdiff.diff.causes.forks import explain
from agentdiff.diff.privacy import without_values
from agentdiff.model.paths import path_of
from agentdiff.model.run import Cohort
from tests.support.simulate import FLAKY, STEADY
from tests.support.traces import LOOKUP, REFUND, TENFOLD, TIMEOUT, call, run, says, subagent


def explained(base, head):
    return explain(compare_cohorts(base, head), base, head)


def cohort(ref, steps_of, repeats=8, **fields):
    return Cohort(ref=ref, runs=[run(*steps_of(n), key=f"{ref}{n}", **fields) for n in range(repeats)])


def test_each_confirmed_finding_links_to_a_pair_that_forks_at_its_own_change():
    base, head = FLAKY.cohort("a", 10), FLAKY.but(changed=(2,), dropped=(4,)).cohort("b", 10)
    report = explained(base, head)
    confirmed = [finding for finding in report.findings if finding.evidence == "confirmed"]
    assert {finding.task: finding.pair.fork.summary for finding in confirmed} == {
        "task-2": f"{FLAKY.tool(2)} is given other arguments: amount: 51.99 → 519.99",
        "task-4": f"{FLAKY.tool(4)} is left out",
    }
    for finding in confirmed:
        [typical] = [run for run in base.runs if run.key == finding.pair.base_run]
        assert (typical.task, typical.steps[finding.pair.fork.base_step].name) == (finding.task, finding.tool)
    assert "519.99" not in repr(without_values(report))


def test_what_the_model_says_by_chance_does_not_hide_the_fork():
    thoughts = ["Starting now", "Order first", "Paperwork ahead", "Simple enough", "Routine case"]
    base = cohort("a", lambda n: [says(thoughts[n % 2]), REFUND])
    head = cohort("b", lambda n: [says(thoughts[2 + n % 3]), TENFOLD])
    [finding] = explained(base, head).findings
    assert "amount" in finding.pair.fork.summary


def test_only_changed_tasks_list_their_paths_with_shares():
    report = explained(STEADY.cohort("a", 4), STEADY.but(dropped=(1,)).cohort("b", 4))
    [task] = [task for task in report.tasks if task.paths]
    first, second, third = (STEADY.tool(1, position) for position in range(3))
    assert [(path.steps, path.base, path.head) for path in task.paths] == [
        ((first, second, third), 1, 0),
        ((first, third), 0, 1),
    ]


def test_cohort_metrics_are_means_of_those_of_pairs():
    base = cohort("a", lambda _: [LOOKUP, REFUND], cost_usd=0.01)
    head = cohort("b", lambda n: [TIMEOUT] * (n % 2 * 2) + [LOOKUP, REFUND], cost_usd=0.015)
    metrics = explained(base, head).trajectory
    assert (metrics.divergence, metrics.base_divergence) == (pytest.approx(1 / 6), 0)
    assert (metrics.head_wasted_effort, metrics.head_loops, metrics.recovery_step_ratio) == (0.25, 0.5, 0.5)
    assert metrics.cost_change_pct == pytest.approx(50)


def test_loops_and_wasted_effort_count_every_run():
    base = cohort("a", lambda _: [LOOKUP, REFUND], 4000)
    head = cohort("b", lambda n: [TIMEOUT] * (2 * (n == 1000)) + [LOOKUP, REFUND], 4000)
    metrics = explained(base, head).trajectory
    assert (metrics.head_wasted_effort, metrics.head_loops) == (0.5 / 4000, 1 / 4000)


def test_one_run_without_a_cost_makes_the_change_unknown():
    base = cohort("a", lambda _: [LOOKUP], cost_usd=0.01)
    head = Cohort(ref="b", runs=[replace(base.runs[0], cost_usd=None), *base.runs[1:]])
    assert explained(base, head).trajectory.cost_change_pct is None


def test_production_traffic_is_explained_by_agent():
    agent = STEADY.but(tasks=1)
    report = explained(agent.traffic("a", 60), agent.but(dropped=(0,)).traffic("b", 60))
    assert report.tasks[0].task == "support" and len(report.tasks[0].paths) == 2
    assert report.findings[0].pair.fork.summary == f"{agent.tool(0)} is left out"


def test_a_subagent_that_is_called_as_a_tool_is_one_step_of_a_path():
    steps = call("auditor"), subagent("auditor", parent=0), call("delegate"), subagent("writer", parent=2)
    assert path_of(run(*steps)) == ("auditor", "delegate", "writer")


def test_the_shares_of_paths_count_every_run():
    base = cohort("a", lambda _: [LOOKUP, REFUND], 5003)
    head = cohort("b", lambda n: [LOOKUP] if n % 3 else [LOOKUP, REFUND], 5003)
    [task] = explained(base, head).tasks
    assert [path.head for path in task.paths] == [1668 / 5003, 3335 / 5003]
