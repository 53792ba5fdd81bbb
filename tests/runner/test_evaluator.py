"""Refs whose evals differ. The scripted agent takes its tasks and their outcomes from `evals/tasks.py`."""

import json
from pathlib import Path

import pytest

from agentdiff.runner.evaluator import EvaluatorFiles
from agentdiff.runner.harnesses.command import Command
from agentdiff.runner.plan import make_plan
from agentdiff.runner.request import Request
from agentdiff.runner.session import harness_for
from tests.runner.project import notes

EVALUATE = "exec(open('evals/tasks.py').read())"


def side(can, asks, needs=None):
    """An agent that `can` do some tasks, and evals that ask for some and may crash without one."""
    source = f"assert {needs!r} in [None, *PLAN['can']] or 1 / 0\n"
    source += f"PLAN['tasks'] = {{task: [task in PLAN['can']] for task in {asks.split()}}}"
    return {"can": can.split(), "files": {"evals/tasks.py": source}, "code": EVALUATE}


def outcomes(report, which):
    return {
        task["task"]: [task[name] and task[name]["count"] / task[name]["runs"] for name in ("base", "head")]
        for task in report[which]
    }


def test_a_new_eval_does_not_switch_the_gate_off(project, run):
    project.branch(
        base=side("refund search", "refund search"), head=side("search swap", "refund search swap")
    )
    result = run("--fail-on", "regression")
    report = result.report
    assert (result.returncode, report["verdict"], report["evaluator"]) == (1, "red", "head")
    assert "evals/tasks.py. Both were measured with head's" in notes(report)["evaluator"]["summary"]
    assert outcomes(report, "new_tasks") == {"swap": [0, 1]}
    assert (report["base"]["ref"], report["evaluator_files"]) == (project.base, ["evals/tasks.py"])
    project.assert_no_worktrees_are_left()


def test_a_removed_eval_is_reported_with_its_result_at_head(project, run):
    project.branch(base=side("refund search", "refund search"), head=side("search", "search"))
    result = run("--fail-on", "regression,comparison-validity")
    assert (result.report["verdict"], outcomes(result.report, "removed_tasks")) == (
        "yellow",
        {"refund": [1, 0]},
    )
    assert [check["status"] for check in result.report["gates"]["checks"]] == ["passed", "failed"]


def test_evals_that_cannot_run_on_base_give_way_to_bases(project, run):
    project.branch(
        base=side("refund search", "refund search"), head=side("search swap", "search swap", "swap")
    )
    result = run()
    assert (result.returncode, result.report["evaluator"]) == (1, "base")
    assert outcomes(result.report, "new_tasks") == {"swap": [None, 1]}
    assert "crash" not in notes(result.report)


@pytest.mark.slow
def test_a_change_that_breaks_its_own_evals_does_not_pass_on_bases(project, run):
    project.branch(base=side("search", "search"), head=side("search", "search", "missing"))
    result = run("--runs", 1)
    assert (result.returncode, result.report["evaluator"]) == (3, "base")


@pytest.mark.slow
def test_a_rule_applies_to_a_task_that_only_heads_own_evals_ran(project, run):
    rules = {"agentdiff.toml": '[[rules]]\nname = "r"\ntasks = "swap"\nmax_calls = 0'}
    head = side("search swap", "search swap", "swap")
    project.branch(base=side("search", "search"), head=head | {"files": head["files"] | rules})
    result = run("--runs", 1)
    assert (result.returncode, result.report["rules"][0]["status"]) == (1, "broken")


def test_evals_that_fail_both_refs_cannot_hide_a_regression(project, run):
    head = side("search", "refund search")
    head["files"]["evals/tasks.py"] += "\nPLAN['tasks']['refund'] = [False]"
    project.branch(base=side("refund search", "refund search"), head=head)
    result = run()
    assert (result.returncode, result.report["evaluator"]) == (1, "base")


def test_a_gate_that_was_asked_for_exits_three_if_neither_evaluator_works(project, run):
    project.branch(base=side("old search", "search", "old"), head=side("new search", "search", "new"))
    result = run("--fail-on", "regression", "--runs", 1)
    assert (result.returncode, result.report["evaluator"]) == (3, "each")
    assert notes(result.report)["evaluator"]["confounds"]
    assert "crash" not in notes(result.report)


@pytest.mark.slow
def test_each_ref_may_keep_its_own_evaluator(project, run):
    project.branch(base=side("refund", "refund"), head=side("swap", "refund swap"))
    result = run("--evaluator", "each")
    assert (result.returncode, result.report["verdict"], len(project.passes)) == (0, "yellow", 6)


def files_of(project, harness_paths=(), **request):
    plan = make_plan(Request(base="main", repo=project.path, **request))
    return plan, EvaluatorFiles(plan, Command(["x"], None, harness_paths))


def test_laying_over_adds_changes_and_removes_evaluator_files_and_nothing_else(project):
    project.commit("base", {"evals/old.py": "old", "evals/both": "a file", "prompt.md": "base"})
    project.repository.git("switch", "--quiet", "--create", "change")
    project.repository.git("rm", "--quiet", "evals/old.py", "evals/both")
    head = project.commit("head", {"evals/both/naïve name.py": "new", "prompt.md": "head"})
    plan, files = files_of(project)
    laid = files.laid_over(plan.base, head)
    assert project.repository.git("diff", "--name-only", laid.commit, head).split() == [
        "plan.json",
        "prompt.md",
    ]
    assert (laid.ref, files.laid_over(plan.head, head)) == (plan.base.ref, plan.head)


@pytest.mark.parametrize(
    ("changed", "flags", "is_evaluator"),
    [
        ("app/evals/deep/case.eval.ts", [], True),
        ("app/evals/naïve name.py", [], True),
        ("app/agent/sandbox.ts", [], True),
        ("app/agent/subagents/reporter/sandbox.js", [], True),
        ("app/suite.yaml", [], True),
        ("shared/scorers/tone.py", ["shared/**/*.{py,ts}"], True),
        ("shared/scorers/tone.py", ["app/agent.py,shared/scorers"], True),
        ("app/rubric.md", ["rubric.md"], True),
        ("other/evals/case.py", [], False),
        ("app/agent/instructions.md", ["app/agent.py"], False),
    ],
)
def test_evaluator_files_are_those_of_the_app_the_harness_and_the_flags(
    project, changed, flags, is_evaluator
):
    project.branch(folder="app", head={"files": {changed: "new"}})
    _, files = files_of(
        project, ["suite.yaml", "../../outside.yaml"], app_dir=Path("app"), validity_path=flags
    )
    assert files.differing(project.base, project.head) == ([changed] if is_evaluator else [])


@pytest.mark.slow
def test_a_suites_agent_stays_the_refs_own_even_among_the_evals(repository, cli):
    suite = "agent: {}:run\nholdout_fraction: 0\ntasks:\n"
    task = "- {{id: {}, input: hi, checks: [{{type: output_contains, value: refunded}}]}}\n"
    agent = "def run(text): return {{'steps': [], 'final_output': '{}'}}"
    files = {"evals/v1.py": agent.format("refunded"), "evals/v2.py": agent.format("refused")}
    repository.commit(files | {"evals/suite.yaml": suite.format("v1") + task.format("a")})
    repository.commit({"evals/suite.yaml": suite.format("v2") + task.format("a") + task.format("b")})
    result = cli("run", "--base", "HEAD~1", "--suite", "evals/suite.yaml", cwd=repository.path)
    assert result.returncode == 1, result.stdout + result.stderr
    assert "measured with head's" in " ".join(result.stdout.split())


def test_promptfoos_prompts_stay_the_refs_own_and_its_tests_are_shared(project):
    def files(name):
        config = {"prompts": ["file://prompt.txt"], "providers": [name], "tests": ["file://rows.csv", name]}
        return {"evals/shop.yaml": json.dumps(config), "evals/prompt.txt": name, "evals/rows.csv": name}

    project.branch(base={"files": files("base")}, head={"files": files("head")})
    plan = make_plan(
        Request(base="main", repo=project.path, command=["promptfoo", "eval", "-c", "evals/shop.yaml"])
    )
    laid = EvaluatorFiles(plan, harness_for(plan)).laid_over(plan.base, project.head).commit
    config, prompt, rows = (project.repository.git("show", f"{laid}:{path}") for path in files(""))
    assert (json.loads(config)["providers"], prompt) == (["base"], "base")
    assert (json.loads(config)["tests"][1], rows) == ("head", "head")
