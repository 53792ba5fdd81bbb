import json
from pathlib import Path

import pytest

import agentdiff
from tests.runner.project import COMMAND, notes


def test_an_unchanged_agent_is_green_after_counterbalanced_passes(project, run):
    project.branch()
    result = run()
    assert (result.returncode, result.report["verdict"]) == (0, "green")
    assert project.order == ["base", "head", "head", "base", "base", "head"]
    assert (result.report["base"]["ref"], result.report["head"]["ref"]) == (project.base, project.head)
    assert result.report["base"]["runs"] == result.report["head"]["runs"] == 6
    assert [file["path"] for file in result.report["changed_files"]] == ["plan.json"]
    assert project.repository.git("status", "--porcelain") == ""
    project.assert_no_worktrees_are_left()


def test_a_harness_that_exits_one_for_failed_evals_gives_a_red_verdict(project, run):
    project.branch(head={"tasks": {"refund": [False], "search": [True]}})
    result = run()
    assert (result.returncode, result.report["verdict"], result.report["validity"]) == (1, "red", [])


def test_earlier_runs_of_the_same_refs_stay_out_of_the_comparison(project, run, cli):
    project.branch()
    cli("exec", "--runs", 2, *COMMAND, cwd=project.path, env=project.env | {"TOOL": "delete"})
    report = run("--runs", 1).report
    assert (report["head"]["runs"], report["findings"]) == (2, [])


def test_one_commit_against_itself_keeps_the_sides_apart(project, run):
    project.commit("only")
    report = run("--runs", 2).report
    assert (report["base"]["runs"], report["head"]["runs"]) == (4, 4)


def test_labels_compare_two_settings_at_one_commit(project, cli):
    commit = project.commit("only")
    labels = ("--label", "TOOL=search", "--label", "TOOL=delete")
    result = cli("run", *labels, "--json", *COMMAND, cwd=project.path, env=project.env)
    report = json.loads(result.stdout)
    assert (report["head"]["ref"], report["head"]["label"]) == (f"TOOL=delete@{commit}", "TOOL=delete")
    assert {finding["kind"] for finding in report["findings"]} == {"tool"}
    later = cli("cohort", "--base", "TOOL=search", "--head", "TOOL=delete", "--json", cwd=project.path)
    assert json.loads(later.stdout)["verdict"] == "yellow"


def test_uncommitted_work_is_compared_and_left_as_it_was(project, run):
    project.commit("base")
    plan = {"name": "dirty", "tasks": {"refund": [True], "search": [True]}}
    project.repository.write({"plan.json": json.dumps(plan), "new.txt": "untracked"})
    before = project.repository.git("status", "--porcelain")
    report = run("--head", "WORKTREE", "--runs", 1).report
    assert report["head"]["ref"].startswith("dirty-")
    assert project.order == ["base", "dirty"]
    assert "new.txt" in project.passes[1]["files"]
    assert project.repository.git("status", "--porcelain") == before


def test_only_the_asked_tasks_are_compared_even_if_the_command_runs_them_all(project, run):
    project.branch(ignores_filter=True)
    report = run("--evals", "refund", "--runs", 1).report
    assert [task["task"] for task in report["tasks"]] == ["refund"]
    assert project.passes[0]["env"]["AGENTDIFF_TASKS"] == "refund"


def test_a_filter_that_selects_nothing_names_the_tasks_after_one_pass(project, run):
    project.branch(ignores_filter=True)
    result = run("--evals", "refnud")
    assert (result.returncode, project.order) == (2, ["base"])
    assert "refund, search" in result.stderr


FLAKY = {"refund": [True], "search": [True, False, True]}


@pytest.mark.parametrize("ignores_filter", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_suspected_task_is_rerun_and_confirmed_on_fresh_runs(project, run, ignores_filter):
    project.branch(tasks=FLAKY, head={"tasks": FLAKY | {"refund": [False]}}, ignores_filter=ignores_filter)
    result = run()
    assert (result.returncode, result.report["verdict"]) == (1, "red")
    assert [(f["task"], f["evidence"]) for f in result.report["findings"]] == [("refund", "confirmed")]
    assert {entry["env"].get("AGENTDIFF_TASKS") for entry in project.passes[6:]} == {"refund"}
    assert project.order.count("base") == project.order.count("head")


@pytest.mark.slow
def test_a_suspicion_that_fresh_runs_do_not_bear_out_is_dropped(project, run):
    project.branch(tasks=FLAKY, head={"tasks": FLAKY | {"refund": [False] * 3 + [True] * 50}})
    result = run("--max-runs", 9)
    assert result.returncode == 0
    assert not [finding for finding in result.report["findings"] if finding["evidence"] == "confirmed"]
    assert 3 < project.order.count("head") <= 9


@pytest.mark.slow
def test_max_runs_equal_to_runs_turns_confirmation_off(project, run):
    project.branch(tasks=FLAKY, head={"tasks": FLAKY | {"refund": [False]}})
    assert run("--max-runs", 3).report["verdict"] == "inconclusive"
    assert len(project.passes) == 6


def test_max_spend_stops_after_the_pass_that_crosses_it_and_reports(project, run):
    project.branch(cost=0.25)
    result = run("--max-spend", 1.2)
    assert (result.returncode, len(project.passes), result.report["spent_usd"]) == (4, 3, 1.5)
    assert result.report["verdict"] != "green"
    assert "over --max-spend $1.20, with 3 of the planned" in notes(result.report)["stopped"]["summary"]
    project.assert_no_worktrees_are_left()


def test_max_spend_crossed_by_the_first_pass_keeps_its_own_status(project, run):
    project.branch(cost=5.0)
    result = run("--max-spend", 1)
    assert (result.returncode, len(project.passes)) == (4, 1)
    assert "keeps the 2 runs" in result.stderr


def test_confirmation_stays_within_the_spend_limit(project, run):
    project.branch(tasks=FLAKY, head={"tasks": FLAKY | {"refund": [False]}}, cost=0.25)
    result = run("--max-spend", 4.1)
    assert result.report["spent_usd"] == 4
    assert "room for 2 of" in notes(result.report)["spend"]["summary"]


def test_max_spend_says_when_cost_is_unavailable(project, run):
    project.branch()
    result = run("--max-spend", 1, "--runs", 1)
    assert result.report["spent_usd"] is None
    assert "Cost is unavailable" in result.stderr
    assert "4 of 4 runs" in notes(result.report)["cost"]["summary"]


def test_concurrent_passes_overlap_in_checkouts_of_their_own(project, run):
    everyone_has_started = "while len(open(os.environ['JOURNAL']).readlines()) < 4: time.sleep(0.01)"
    project.branch(code=everyone_has_started)
    report = run("--runs", 2, "--max-concurrency", 4, "--timeout", 60).report
    assert len({entry["cwd"] for entry in project.passes}) == 4
    assert report["base"]["runs"] == report["head"]["runs"] == 4


def test_the_python_function_returns_the_report_and_uses_the_repositorys_store(
    project, monkeypatch, tmp_path
):
    project.branch(head={"tasks": {"refund": [False], "search": [True]}})
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("JOURNAL", project.env["JOURNAL"])
    report = agentdiff.run("main", "python -S agent.py", repo=project.path, evals="refund")
    assert (report.verdict, report.head.tasks) == ("red", 1)
    assert (project.path / ".agentdiff").is_dir()
    assert not Path(".agentdiff").exists()
