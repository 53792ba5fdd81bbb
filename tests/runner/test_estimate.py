import json

import pytest

from tests.runner.project import COMMAND


@pytest.fixture
def estimate(cli, project):
    return lambda *flags: cli(
        "estimate", "--base", "main", *flags, *COMMAND, cwd=project.path, env=project.env
    )


def test_an_estimate_makes_one_pass_and_then_uses_the_stored_runs(project, estimate):
    project.branch(cost=0.25)
    measured = json.loads(estimate("--runs", 5, "--max-runs", 8, "--format", "json").stdout)
    assert (measured["comparison"]["cost_usd"], measured["at_most"]["cost_usd"]) == (5, 8)
    assert measured["comparison"]["duration_ms"] == pytest.approx(10 * measured["one_pass"]["duration_ms"])
    stored = estimate()
    assert "2 stored runs of head" in stored.stdout
    assert "$3.00" in stored.stdout
    assert project.order == ["head"]
    project.assert_no_worktrees_are_left()


def test_passes_of_a_few_tasks_do_not_lower_the_estimate(project, estimate, cli):
    project.branch(cost=0.25, code="time.sleep(0.1)")
    cli("exec", *COMMAND, cwd=project.path, env=project.env)
    cli("exec", "--runs", 3, *COMMAND, cwd=project.path, env=project.env | {"AGENTDIFF_TASKS": "refund"})
    one_pass = json.loads(estimate("--format", "json").stdout)["one_pass"]
    assert one_pass["cost_usd"] == 0.5
    assert one_pass["duration_ms"] > 100, "the time before the first span counts"


def test_a_projection_over_the_limit_exits_4(project, estimate):
    project.branch(cost=0.25)
    assert [estimate("--max-spend", limit).returncode for limit in (2.9, 3)] == [4, 0]


def test_an_unknown_cost_is_unavailable_and_not_zero(project, estimate):
    project.branch()
    result = estimate("--max-spend", 1)
    assert result.returncode == 0
    assert "Cost is unavailable" in result.stdout
    assert "$0" not in result.stdout


def test_a_crash_gives_no_estimate(project, estimate):
    project.branch(tasks={"refund": ["raise"]})
    result = estimate()
    assert (result.returncode, result.stdout) == (3, "")
    assert "ZeroDivisionError" in result.stderr
