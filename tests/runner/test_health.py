import re
import subprocess
import sys
from pathlib import Path

import pytest

from agentdiff.model.run import Run
from agentdiff.runner.health import diagnose
from tests.runner.project import notes
from tests.support.places import program


@pytest.mark.parametrize(
    ("ending", "said"),
    [("kill", "killed by signal 9"), ("exit", "after 1 of 2 runs")],
)
def test_one_broken_pass_is_reported_and_never_green(project, run, ending, said):
    project.branch(head={"tasks": {"refund": [True], "search": [True, ending, True]}})
    result = run("--fail-on", "never")
    assert (result.returncode, result.report["verdict"]) == (3, "inconclusive")
    assert said in notes(result.report)["crash"]["summary"]
    assert result.report["head"]["runs"] == 5


def test_a_side_that_cannot_start_stops_the_comparison_and_shows_its_log(project, run):
    project.branch(head={"code": "import a_missing_package"})
    result = run("--runs", 10)
    assert (result.returncode, result.report, project.order) == (3, None, ["base", "head", "head"])
    assert "No module named 'a_missing_package'" in result.stderr
    assert "a_missing_package" in Path(re.search("End of (.*):", result.stderr)[1]).read_text()
    project.assert_no_worktrees_are_left()


def test_a_log_is_never_quoted_in_the_report(project, run):
    project.branch(head={"code": "if number == 0: raise ValueError('customer 4711')"})
    result = run("--runs", 2)
    assert "customer 4711" in result.stderr
    assert "customer" not in result.stdout


def test_a_pass_with_no_spans_is_reported_as_that(project, run):
    project.branch(head={"tasks": {}})
    result = run()
    assert result.returncode == 3
    assert "sent no spans" in result.stderr
    assert "OTEL_EXPORTER_OTLP_ENDPOINT" in result.stderr


def test_a_failing_exit_without_outcomes_is_not_green_when_only_head_has_it(project, run):
    project.branch(tasks={"refund": [None]}, head={"status": 1})
    result = run()
    assert (result.returncode, result.report["verdict"]) == (0, "inconclusive")
    assert "3 of 3 repeats at head" in notes(result.report)["exit_status"]["summary"]


def test_a_command_that_does_not_exist_is_bad_usage(project, run):
    project.branch()
    result = run(command=("--", "pytset"))
    assert result.returncode == 2
    assert "cannot run 'pytset'" in result.stderr
    project.assert_no_worktrees_are_left()


def test_an_error_that_is_logged_is_a_failed_eval_and_one_that_is_uncaught_is_a_crash(project, run):
    fails = """
import traceback
export("extra", "search", False)
try: 1 / 0
except Exception: traceback.print_exc()
"""
    project.branch(code=fails, status=1, head={"tasks": {"refund": [True], "search": ["raise"]}})
    report = run("--runs", 1, "--max-runs", 1, command=("--", "python", "agent.py")).report
    crashes = [note["summary"] for note in report["validity"] if note["kind"] == "crash"]
    assert crashes == ["1 of 1 repeats at head crashed with exit status 1."]


@pytest.mark.parametrize(
    ("language", "source", "crashed"),
    [
        ("python", "raise KeyError('x')", True),
        ("python", "assert 1 == 2, 'the eval failed'", False),
        ("python", "raise SystemExit('2 evals failed')", False),
        ("node", "null.x", True),
        ("node", "require('assert').equal(1, 2)", False),
        ("node", "console.error(new Error('case')); process.exit(1)", False),
    ],
)
def test_without_outcomes_the_log_tells_a_crash_from_a_failed_eval(tmp_path, language, source, crashed):
    (tmp_path / "script").write_text(source)
    interpreter = sys.executable if language == "python" else program("node")
    done = subprocess.run([interpreter, tmp_path / "script"], capture_output=True, text=True)
    fault = diagnose(done.returncode, done.stderr.strip(), crashed=None, runs=[Run(task="refund")])
    assert (done.returncode, fault is not None) == (1, crashed)
