import json
import subprocess
import sys
from pathlib import Path

import pytest

from agentdiff.runner.harnesses.suite.holdout import uses_of
from agentdiff.runner.harnesses.suite.suite import read_suite
from agentdiff.runs.scan import Reader
from tests.support.model import by_prompt, scripted_model


@pytest.fixture
def alone(cli, repository, monkeypatch):
    """Run a suite of these tasks. The result also has the stored runs, and the result file's repeats."""
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)

    def run(tasks, agent="def run(task): return 'Done.'", *flags, env=None, **settings):
        suite = {"agent": "agent:run", "holdout_fraction": 0, "tasks": tasks, **settings}
        repository.write({"suite.json": json.dumps(suite), "agent.py": agent})
        out = repository.path.parent / "out.json"
        done = cli("run", "--suite", "suite.json", "--out", out, *flags, cwd=repository.path, env=env)
        done.runs = sorted(Reader(repository.path / ".agentdiff").all_runs(), key=lambda run: run.start_ns)
        written = json.loads(out.read_text())["tasks"] if out.exists() else {}
        done.repeats = {task: entry["repeats"] for task, entry in written.items()}
        return done

    return run


def test_however_an_agent_reports_its_steps_each_is_counted_once(alone):
    ways = [
        "untraced", "asynchronous", "traced", "traced_and_told", "only_requests_traced", "only_tools_traced",
        "in_a_thread", "in_another_process", "with_tracediffs_classes",
    ]  # fmt: skip
    expect = {"tools": ["refund"], "mode": "strict", "args": {"refund": {"amount": 5}}, "max_cost_usd": 0.001}
    tasks = [
        {"id": way, "input": way, "expect": expect, "checks": [{"type": "output_equals", "value": "Done."}]}
        for way in ways
    ]
    done = alone(tasks, Path(__file__).with_name("agent.py").read_text())
    assert done.returncode == 0, done.stderr
    seen = [
        (run.task, run.passed, sorted(step.kind for step in run.steps), run.input_tokens, run.incomplete)
        for run in done.runs
    ]
    assert seen == [(way, True, ["llm", "tool"], 100, ()) for way in ways], done.stdout


@pytest.mark.slow
def test_an_instrumented_langgraph_agent_with_its_adapter_is_counted_once(alone):
    agent = """
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from opentelemetry.instrumentation.langchain import LangchainInstrumentor
from tracediff import from_langgraph

def refund(amount: int) -> str:
    "Refund."
    return "ok"

graph = create_agent(ChatOpenAI(model="gpt-4o-mini"), [refund], checkpointer=InMemorySaver())

async def run(text, session_id):
    if "traced" in text:
        LangchainInstrumentor().instrument()
    config = {"configurable": {"thread_id": session_id}}
    return from_langgraph(await graph.ainvoke({"messages": [("user", text)]}, config))
"""
    expect = {"tools": ["refund", "refund"], "mode": "strict"}
    tasks = [
        {"id": way, "turns": [f"Refund, {way}.", "Refund again."], "expect": expect}
        for way in ("plain", "traced")
    ]
    with scripted_model(by_prompt({"Refund": [[("refund", {"amount": 5})], "Done."]})) as model:
        done = alone(tasks, agent, env=model.environment)
    assert [(run.task, run.passed, run.llm_calls) for run in done.runs] == [
        ("plain", True, 4),
        ("traced", True, 4),
    ]
    assert [[call.turn for call in run.tool_calls] for run in done.runs] == [[0, 1], [0, 1]]
    assert sum(run.input_tokens for run in done.runs) == sum(each.input_tokens for each in model.served)


def test_later_turns_get_the_history(alone):
    agent = "def run(text, history): return '/'.join([*(each['content'] for each in history), text])"
    done = alone([{"id": "chat", "turns": ["a", "b"]}], agent)
    assert [run.output for run in done.runs] == ["a/a/b"]


def test_an_exception_or_a_broken_budget_is_a_failed_run(alone):
    tasks = [
        {"id": "raises", "input": "1 / 0"},
        {"id": "exits", "input": "__import__('sys').exit(3)"},
        {"id": "unpriced", "input": "1", "expect": {"max_cost_usd": 5}},
        {"id": "fine", "input": "1"},
    ]
    done = alone(tasks, "def run(code): return eval(code)", "--repeats", "2")
    assert done.returncode == 0
    assert [(run.task, run.passed) for run in done.runs] == 2 * [
        (task["id"], task["id"] == "fine") for task in tasks
    ]
    assert "the agent raised ZeroDivisionError" in done.stdout
    assert done.repeats["fine"][0]["metrics"]["cost_usd"] is None


def test_a_scorer_sees_traced_calls_and_its_judge_is_not_counted(alone):
    scorers = """
async def amount(run):
    chat()
    return run.tool_calls[0].args["amount"] / 10

def broken(run):
    return "good"
"""
    checks = {
        "scored": {"value": "agent:amount"},
        "too-low": {"value": "agent:amount", "min_score": 0.6, "name": "size"},
        "broken": {"value": "agent:broken"},
    }
    tasks = [
        {"id": name, "input": "traced", "checks": [{"type": "python", **check}]}
        for name, check in checks.items()
    ]
    done = alone(tasks, Path(__file__).with_name("agent.py").read_text() + scorers)
    assert [(run.passed, run.scores, run.llm_calls) for run in done.runs] == [
        (True, {"amount": 0.5}, 1),
        (False, {"size": 0.5}, 1),
        (False, {}, 1),
    ]
    assert set(done.runs[0].scorer_versions) == {"amount", "suite"}


def test_each_run_gets_a_fresh_workspace_whose_change_is_measured(alone, repository):
    repository.write({"fixture/app.py": "one\n"})
    agent = "def run(lines): open('app.py', 'a').write('more\\n' * lines)"
    check = {"name": "git-diff", "config": {"assertions": {"max_lines_added": 2}}}
    tasks = [
        {"id": f"adds-{lines}", "input": lines, "workspace": "fixture", "checks": [check]} for lines in (3, 2)
    ]
    done = alone(tasks, agent)
    assert [(run.passed, run.measures["lines_added"]) for run in done.runs] == [(False, 3), (True, 2)]
    assert (repository.path / "fixture/app.py").read_text() == "one\n"


def test_an_agent_runs_in_an_environment_that_has_nothing_installed(alone, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    agent = """
import sys
def run(task):
    return {"steps": [{"kind": "tool_call", "name": "x"}], "final_output": sys.prefix}
"""
    done = alone([{"id": "a", "turns": [1, 2]}], agent, env={"VIRTUAL_ENV": tmp_path / "bare"})
    [run] = done.runs
    assert (run.passed, len(run.tool_calls), run.output) == (True, 2, str(tmp_path / "bare"))


@pytest.mark.parametrize(
    ("agent", "status", "message"),
    [
        ("import nothing_at_all", 2, "cannot import 'agent'"),
        ("run = 1", 2, "'agent' has no function 'run'"),
        ("import os\ndef run(task): os._exit(9)", 3, "ended early, with status 9"),
    ],
)
def test_an_agent_that_cannot_run_is_an_error(alone, agent, status, message):
    done = alone([{"id": "a"}], agent)
    assert (done.returncode, done.runs) == (status, [])
    assert message in done.stderr


def test_each_holdout_use_counts_and_editing_the_suite_resets_nothing(alone, cli, repository):
    # The two draw 0.6602 and 0.6255.
    tasks, settings = (
        [{"id": "refund"}, {"id": "search"}],
        {"holdout_fraction": 0.63, "max_holdout_reveals": 1},
    )
    agent = "def run(task): return 'Done.'"
    dev = alone(tasks, agent, **settings)
    assert (list(dev.repeats), "holds out 1 of 2 tasks" in dev.stdout) == (["refund"], True)
    assert list(alone(tasks, agent, "--split", "holdout", **settings).repeats) == ["search"]
    refused = alone(tasks, agent, "--split", "all", description="edited", **settings)
    assert (refused.returncode, "--allow-holdout-overrun" in refused.stderr) == (2, True)
    assert alone(tasks, agent, "--split", "all", "--allow-holdout-overrun", **settings).returncode == 0
    assert "holdout uses: 2 of 1" in cli("suite", "suite.json", cwd=repository.path).stdout


def test_uses_that_tracediff_recorded_still_count(repository):
    text = "{suite: s, tasks: [{id: refund, input: hi}, {id: search, input: yo}]}"
    repository.write({"s.yaml": text, ".tracediff-state.json": '{"e3831163dc91": {"holdout_reveals": 4}}'})
    assert uses_of(read_suite(repository.path / "s.yaml")) == 4


def test_max_spend_stops_the_repeats_and_keeps_what_ran(alone):
    agent = "def run(task): return {'steps': [{'kind': 'llm', 'name': 'm', 'tokens_in': 9, 'cost_usd': 0.6}]}"
    done = alone([{"id": "a", "input": "a"}], agent, "--repeats", 5, "--max-spend", 1)
    assert (done.returncode, len(done.repeats["a"])) == (4, 2)
    assert "Stopped at $1.20, over --max-spend $1.00" in done.stderr
