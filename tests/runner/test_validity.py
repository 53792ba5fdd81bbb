from pathlib import Path

import pytest

from agentdiff.runner.plan import make_plan
from agentdiff.runner.request import Request
from agentdiff.runner.validity import evaluator_notes
from tests.runner.project import notes


def test_a_regression_under_a_changed_evaluator_is_confounded_and_not_red(project, run):
    project.branch(head={"tasks": {"refund": [False], "search": [False]}, "files": {"evals/judge.py": "new"}})
    result = run()
    assert (result.returncode, result.report["verdict"]) == (0, "yellow")
    assert notes(result.report)["evaluator"]["confounds"]
    assert "evals/judge.py" in notes(result.report)["evaluator"]["summary"]


@pytest.mark.parametrize(
    ("changed", "flags", "confounded"),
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
def test_evaluator_files_are_those_of_the_app_the_harness_and_the_flags(project, changed, flags, confounded):
    project.branch(folder="app", head={"files": {changed: "new"}})
    plan = make_plan(Request(base="main", repo=project.path, app_dir=Path("app"), validity_path=flags))
    found = evaluator_notes(plan, ["suite.yaml", "../../outside.yaml"])
    assert [changed in note.summary for note in found] == ([True] if confounded else [])
