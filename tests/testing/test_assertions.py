import pytest

from agentdiff import compare, load_trace
from agentdiff.testing import assert_no_regressions
from tests.support.traces import LOOKUP, REFUND, REPLY, TENFOLD, TIMEOUT, call, run, trace_file

BASE = run(LOOKUP, REFUND, REPLY, cost_usd=0.010)
RETRYING = run(TIMEOUT, TIMEOUT, LOOKUP, REFUND, REPLY, cost_usd=0.013)


@pytest.fixture(autouse=True)
def _no_settings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def broken(report, *limits, **named):
    try:
        assert_no_regressions(report, *limits, **named)
    except AssertionError as error:
        assert str(error).startswith("AgentDiff Regression Verification Failed:\n")
        return [line for line in str(error).splitlines() if line.startswith("  - ")]
    return []


def test_the_quick_start_of_agent_trajectory_diff_works_unchanged(tmp_path):
    for name in ("baseline.json", "candidate.json"):
        trace_file(tmp_path / name, LOOKUP, REFUND, cost=0.01)
    report = compare(load_trace("baseline.json"), load_trace("candidate.json"))
    assert_no_regressions(report, max_cost_increase_pct=5.0, allow_loops=False)
    assert report.passed and "No fork" in report.summary()


def test_every_broken_limit_is_named():
    report = compare(BASE, RETRYING)
    lines = broken(report, max_divergence=0.2, max_recovery_step_ratio=0.5)
    words = ["Divergence", "loop", "Tool loop", "Cost", "Wasted Effort", "Recovery"]
    assert all(word in line for word, line in zip(words, lines, strict=True))
    assert not report.passed


def test_a_number_equal_to_its_limit_passes():
    assert not broken(compare(BASE, RETRYING), 0.25, 30, True, 0.4, 1)


def test_a_tenfold_refund_fails_though_the_path_is_the_same():
    report = compare(BASE, run(LOOKUP, TENFOLD, REPLY, cost_usd=0.01))
    assert broken(report) == ["  - Changed value of refund.amount, and allow_changed_arguments is off."]
    assert not broken(report, allow_changed_arguments=True)
    assert not broken(report, max_divergence=0.5)


def test_a_run_that_polls_and_retries_passes_against_itself_but_not_with_more_of_it():
    polls = [call("status", "running")] * 2
    assert not broken(compare(run(TIMEOUT, *polls), run(TIMEOUT, *polls)))
    assert broken(compare(run(TIMEOUT, *polls), run(TIMEOUT, *polls, polls[0])))


def test_losing_the_cost_does_not_pass():
    [line] = broken(compare(BASE, run(*BASE.steps)))
    assert "cannot be checked" in line


def test_two_empty_runs_do_not_pass():
    assert broken(compare(run(), run()))


def test_a_task_that_now_fails_is_a_regression():
    assert broken(compare(run(REPLY, passed=True), run(REPLY, passed=False)))


def test_limits_that_the_call_leaves_out_come_from_the_settings(tmp_path):
    settings = "[assertions]\nmax_cost_increase_pct = 50\nallow_loops = true\nmax_wasted_effort = 0.5\n"
    (tmp_path / "agentdiff.toml").write_text(settings)
    assert not broken(compare(BASE, RETRYING))
    assert len(broken(compare(BASE, RETRYING), max_cost_increase_pct=5.0)) == 1
