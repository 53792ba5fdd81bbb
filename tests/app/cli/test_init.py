import subprocess

import yaml

from agentdiff.importers.run_spans import records_of_run
from agentdiff.model.run import Run, Step
from agentdiff.runner.harnesses.suite.suite import read_suite
from agentdiff_collector.store import Store
from tests.support.places import ROOT, program


def test_it_writes_a_valid_suite_and_workflow_and_overwrites_neither(cli, repository):
    assert cli("init", "--agent", "shop:run", cwd=repository.path).returncode == 0
    assert read_suite(repository.path / "suite.yaml").content.agent == "shop:run"
    workflow = repository.path / ".github/workflows/agentdiff.yml"
    subprocess.run([program("actionlint"), workflow], check=True)
    given = yaml.safe_load(workflow.read_text())["jobs"]["compare"]["steps"][-1]["with"]
    assert given.keys() <= yaml.safe_load((ROOT / "action.yml").read_text())["inputs"].keys()
    for path in (workflow, repository.path / "suite.yaml"):
        path.write_text("mine")
    cli("init", cwd=repository.path)
    assert workflow.read_text() == (repository.path / "suite.yaml").read_text() == "mine"


def test_stored_runs_become_tasks_that_expect_what_every_good_run_did(cli, tmp_path):
    def run(tools, passed=None):
        steps = [Step(kind="tool", name=name) for name in tools]
        return Run(
            task="", task_source="prompt", ref="v1", prompt="Refund: yes # now", steps=steps, passed=passed
        )

    runs = [run(["lookup", "search", "refund"]), run(["lookup", "refund"]), run([], passed=False)]
    Store.open(tmp_path / ".agentdiff", create=True).append(
        [each for run in runs for each in records_of_run(run)]
    )
    cli("init")
    [task] = read_suite(tmp_path / "suite.yaml").content.tasks
    assert (task.id, task.input, task.expect.tools) == (
        "refund-yes-now",
        "Refund: yes # now",
        ["lookup", "refund"],
    )
    assert (task.expect.max_tool_calls, task.expect.max_cost_usd) == (6, None)
