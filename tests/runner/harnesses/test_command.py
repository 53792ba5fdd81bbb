import json

import pytest

EVALS = """
import pytest
from agentdiff.capture.recording.marks import task
from agentdiff.capture.recording.marks import tool_call
from agent import AMOUNT

@pytest.mark.parametrize("name", ["refund", "search", "untraced"])
def test_case(name):
    if name != "untraced":
        with task(name), tool_call(name, {}):
            pass
    assert name != "refund" or AMOUNT == 49.99
"""


def test_pytests_junit_file_makes_a_planted_bug_red(cli, repository):
    base = repository.commit({"test_evals.py": EVALS, "agent.py": "AMOUNT = 49.99"})
    repository.commit({"agent.py": "AMOUNT = 499.99"})
    flags = ["--base", base, "--max-runs", "3", "--format", "json", "--results", "junit.xml"]
    env = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = cli("run", *flags, "--", "pytest", "--junitxml=junit.xml", cwd=repository.path, env=env)
    report = json.loads(done.stdout)
    assert (done.returncode, report["verdict"], report["findings"][0]["task"]) == (1, "red", "refund")
    assert any(
        "1 result matched no run: test_evals.test_case[untraced]" in note["summary"]
        for note in report["validity"]
    )


def test_a_committed_results_file_is_not_taken_for_the_commands(cli, repository):
    agent = "from agentdiff import task, tool_call\nwith task('a'), tool_call('b'): pass"
    base = repository.commit({"agent.py": agent, "results.csv": "task,passed\na,true\n"})
    repository.commit({"NOTES.md": ""})
    flags = ["--base", base, "--runs", "1", "--results", "results.csv"]
    done = cli("run", *flags, "--", "python", "agent.py", cwd=repository.path)
    assert done.returncode == 3
    assert "the command did not write results.csv" in done.stderr


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "`agentdiff init` writes a starter suite"),
        (["--results", "r.csv"], "Give the command after --"),
        (["--suite", "missing.yaml"], "missing.yaml: No such file"),
    ],
)
def test_with_nothing_to_run_it_says_what_to_do(cli, repository, flags, message):
    base = repository.commit()
    repository.commit({"NOTES.md": ""})
    done = cli("run", "--base", base, *flags, cwd=repository.path)
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr


def test_evals_selects_a_pytest_parameter_and_a_typo_is_refused_before_any_test_runs(
    cli, repository, tmp_path
):
    source = "import os, pytest\n@pytest.mark.parametrize('name', ['refund_small', 'refund_large'])\n"
    repository.commit(
        {"test_a.py": source + "def test_task(name): print(name, file=open(os.environ['RAN'], 'a'))"}
    )
    env = {"RAN": tmp_path / "ran", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = ("--base", "HEAD", "--runs", 1, "--", "pytest", "-q", "-p", "agentdiff.testing.plugin.entry")
    refused = cli("run", "--evals", "refund_small,refund_lrage", *command, cwd=repository.path, env=env)
    assert (refused.returncode, env["RAN"].exists()) == (2, False)
    assert "There are: test_a.py::test_task[refund_large]" in refused.stderr
    cli("run", "--evals", "refund_small", *command, cwd=repository.path, env=env)
    assert env["RAN"].read_text().split() == ["refund_small"] * 2
