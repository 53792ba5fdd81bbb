import json

from agentdiff.runs.scan import Reader

SUITE = """\
agent: agent:run
holdout_fraction: 0
tasks:
  - {id: first, checks: [&small {type: git-diff, config: {assertions: {max_files_changed: 1}}}]}
  - {id: second, checks: [*small]}
"""
AGENT = "def run(task): open('notes.txt', 'w').write('line\\n' * {})"


def test_the_work_left_in_a_checkout_is_measured_task_by_task_and_compared(cli, repository):
    base = repository.commit({"suite.yaml": SUITE, "agent.py": AGENT.format(2)})
    repository.commit({"agent.py": AGENT.format(40)})
    done = cli("run", "--base", base, "--max-runs", "3", "--format", "json", cwd=repository.path)
    runs = Reader(repository.path / ".agentdiff").runs(base)
    assert {(run.task, run.passed, run.measures["lines_added"]) for run in runs} == {
        ("first", True, 2),
        ("second", True, 2),
    }
    assert "lines_added" in json.dumps(json.loads(done.stdout)["findings"])
    assert repository.git("status", "--porcelain") == ""
