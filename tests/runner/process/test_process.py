import json
import os
import signal
import subprocess
import sys
import threading

import pytest

from agentdiff.runner.process.process import run_group
from tests.runner.project import COMMAND, eventually, notes

HANGS_IN_SECOND_REPEAT = {"tasks": {"refund": [True], "search": [True, "hang"]}}


def has_ended(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return state.strip()[:1] in ("", "Z")


def start(project):
    return subprocess.Popen(
        [sys.executable, "-m", "agentdiff", "run", "--base", "main", "--json", *COMMAND],
        cwd=project.path,
        env=os.environ | project.env,
        stdout=subprocess.PIPE,
        start_new_session=True,
    )


def test_a_run_that_the_timeout_cut_off_is_not_evidence(project, run):
    flushes = "if number == 1: signal.signal(signal.SIGINT, lambda *_: export('search', 'half done', False))"
    project.branch(head={"code": f"{flushes}; signal.pause(); sys.exit(1)"})
    assert run("--runs", 2, "--timeout", 2).report["head"]["runs"] == 2


def test_a_timeout_kills_everything_that_the_repeat_started(project, run):
    project.branch(head=HANGS_IN_SECOND_REPEAT)
    result = run("--runs", 2, "--timeout", 3)
    assert (result.returncode, result.report["verdict"]) == (3, "inconclusive")
    assert "1 of 2 repeats at head timed out after 3 s" in notes(result.report)["timeout"]["summary"]
    eventually(lambda: has_ended(project.hanging_process()))


@pytest.mark.parametrize("number", [signal.SIGINT, pytest.param(signal.SIGTERM, marks=pytest.mark.slow)])
def test_an_interruption_cleans_up_and_keeps_the_finished_runs(project, cli, number):
    project.branch(head=HANGS_IN_SECOND_REPEAT)
    process = start(project)
    grandchild = project.hanging_process()
    os.killpg(process.pid, number)
    os.killpg(process.pid, number)
    report = json.loads(process.communicate()[0])

    assert (process.returncode, report["verdict"]) == (130, "inconclusive")
    assert (report["base"]["runs"], report["head"]["runs"]) == (2, 3)
    stored = cli("sql", "select count(*) n from runs", "--format", "json", cwd=project.path)
    assert json.loads(stored.stdout) == [{"n": 5}]
    project.assert_no_worktrees_are_left()
    eventually(lambda: has_ended(grandchild))


def test_the_next_invocation_removes_the_worktrees_of_a_killed_one_but_not_of_a_live_one(project, run):
    project.branch(head={"tasks": {"refund": ["hang", True, True]}})
    process = start(project)
    agent = os.getpgid(project.hanging_process())
    run("--runs", 1)
    assert len(project.repository.git("worktree", "list").splitlines()) == 3

    process.kill()
    os.killpg(agent, signal.SIGKILL)
    process.communicate()
    run("--runs", 1)
    project.assert_no_worktrees_are_left()


@pytest.mark.parametrize("options", ["", "env={}"], ids=["orphaned", "without the environment"])
def test_a_child_in_a_session_of_its_own_is_ended_too(tmp_path, options):
    start = (
        f"print(subprocess.Popen(['/bin/sleep', '60'], start_new_session=True, {options}).pid, flush=True)"
    )
    script = f"import subprocess, time; {start}; time.sleep({60 if options else 0})"
    log = tmp_path / "log"
    places = {"cwd": tmp_path, "stdout": log, "stderr": tmp_path / "errors"}
    run_group([sys.executable, "-S", "-c", script], env={}, timeout=2, stop=threading.Event(), **places)
    eventually(lambda: has_ended(int(log.read_text())))
