import json

from agentdiff.diff import Settings
from agentdiff.diff.noise import measure_noise
from tests.support.runs import fill, run_spans
from tests.support.simulate import FLAKY, STEADY


def store(tmp_path, repeats, **later):
    spans = []
    for at in range(repeats):
        spans += run_spans(at=at, **(later if at >= repeats / 2 else {}))
        spans += run_spans(task="search", at=at, root={"agentdiff.passed": at % 3 > 0})
    fill(tmp_path / ".agentdiff", spans)


def test_noise_names_the_flaky_task_and_the_repeats_needed(cli, tmp_path):
    store(tmp_path, 6)
    assert "4/6 passed: search" in cli("noise", "main").stdout
    small, large = (
        json.loads(cli("noise", "main", "--format", "json", "--change", size).stdout) for size in (10, 50)
    )
    assert small["repeats_needed"]["pass_rate"] > large["repeats_needed"]["pass_rate"] > 1


def test_noise_shows_that_later_runs_differ_from_earlier_ones(cli, tmp_path):
    store(tmp_path, 12, amount=777)
    assert json.loads(cli("noise", "main", "--format", "json").stdout)["drift"] == [
        "issue_refund args drifted: amount changed"
    ]


def test_a_ref_with_no_repeats_says_how_to_get_them(cli, tmp_path):
    store(tmp_path, 1)
    result = cli("noise", "main")
    assert result.returncode == 3
    assert "exec --runs" in result.stderr


def test_a_change_of_no_size_is_refused(cli, tmp_path):
    store(tmp_path, 2)
    assert cli("noise", "main", "--change", "0").returncode == 2


def test_a_steady_agent_needs_fewer_repeats_than_a_flaky_one():
    steady, flaky = (measure_noise(agent.cohort("main", 6), Settings(), 1) for agent in (STEADY, FLAKY))
    assert (steady.steady, steady.flaky, steady.repeats_needed["one_task"]) == (True, (), 3)
    assert not flaky.steady
    assert flaky.repeats_needed["one_task"] in (4, 5)
    assert {flake.subject for flake in flaky.flaky} == {"pass_rate", "check_status"}
    assert 0.25 < flaky.variation["input_tokens"] < 0.35
