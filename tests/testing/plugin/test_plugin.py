"""The plugin as installed, in pytest processes of its own."""

import json
import os
import subprocess
import sys

import pytest

from agentdiff.testing.plugin.baselines import file_name
from tests.support.traces import LOOKUP, REFUND, TENFOLD, trace_data

# Only the plugins that a test is about are loaded, which halves the time that pytest takes to start.
PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "agentdiff", "-p", "no:cacheprovider"]
ALONE = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}

AGENT = """
import os, random, threading
import pytest
from opentelemetry import trace

tracer = trace.get_tracer("instrumentor")

def call(name, amount=1):
    attributes = {"gen_ai.tool.name": name, "gen_ai.tool.call.arguments": '{"amount": %s}' % amount}
    tracer.start_span("execute_tool " + name, attributes=attributes).end()

@pytest.fixture(scope="module", autouse=True)
def warm():
    call("warm_up")

@pytest.fixture
def order():
    random.seed(0)
    call("lookup")

def test_refund(order):
    call("refund", os.environ.get("AMOUNT", 49.99))

@pytest.mark.parametrize("right", [True, False])
def test_threads(order, right):
    worker = threading.Thread(target=call, args=["search"])
    worker.start()
    worker.join()
    assert right

def test_no_agent():
    pass
"""
OWN_PROVIDER = """
import pytest
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

@pytest.fixture(scope="session", autouse=True)
def provider():
    own = TracerProvider()
    own.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(own)
    assert trace.get_tracer_provider() is own
"""


@pytest.fixture
def run_pytest(tmp_path):
    (tmp_path / "test_shop.py").write_text(AGENT)

    def run(*arguments, **env):
        done = subprocess.run(
            [*PYTEST, *arguments], cwd=tmp_path, env=os.environ | ALONE | env, capture_output=True, text=True
        )
        return done.stdout + done.stderr

    return run


def test_when_off_it_loads_nothing_and_the_fixture_still_works(run_pytest, tmp_path):
    (tmp_path / "test_off.py").write_text(
        "import sys\n"
        "def test_off(agentdiff_trace):\n"
        "    assert agentdiff_trace.record(1) == 1\n"
        "    assert {m for m in sys.modules if m.startswith(('agentdiff', 'opentelemetry', 'msgspec'))} == "
        "{'agentdiff', 'agentdiff.testing', 'agentdiff.testing.plugin', "
        "'agentdiff.testing.plugin.entry', 'agentdiff.testing.plugin.slot'}\n"
    )
    assert "1 passed" in run_pytest("test_off.py")


def test_baselines_are_saved_under_xdist_and_a_regression_fails_the_test_itself(run_pytest, tmp_path):
    saved = run_pytest("--agentdiff-update-baselines", "-p", "xdist", "-n", "2")
    assert "1 failed, 3 passed" in saved and "baselines/test_shop.py_test_refund.json is saved" in saved
    files = sorted((tmp_path / "baselines").iterdir())
    assert [path.name for path in files] == [
        "test_shop.py_test_refund.json",
        "test_shop.py_test_threads_True_.json",
    ]
    steps = [[step["name"] for step in json.loads(path.read_text())["runs"][0]["steps"]] for path in files]
    assert steps == [["lookup", "refund"], ["lookup", "search"]]

    changed = run_pytest("--agentdiff", "-k", "not False", AMOUNT="499.99")
    assert "1 failed, 2 passed" in changed and "error" not in changed.splitlines()[-1]
    assert "amount: 49.99 → 499.99" in changed and "1 test within the limits" in changed


def test_agent_trajectory_diffs_fixture_and_baselines_work_and_none_may_be_missing(run_pytest, tmp_path):
    traces = {"same": (LOOKUP, REFUND), "longer": (LOOKUP, REFUND, TENFOLD), "new": (LOOKUP,)}
    tests = [
        f"def test_{name}(agentdiff_trace): agentdiff_trace.record({trace_data(*steps)})"
        for name, steps in traces.items()
    ]
    (tmp_path / "test_p.py").write_text("\n".join([*tests, "def test_gone(): pass"]))
    (tmp_path / "kept").mkdir()
    for name in ("same", "longer", "gone"):
        (tmp_path / f"kept/test_p.py_test_{name}.json").write_text(json.dumps(trace_data(LOOKUP, REFUND)))
    (tmp_path / "agentdiff.toml").write_text("max_divergence = 0.9\nbaseline_rotation = 'staged'")
    said = run_pytest(
        "test_p.py", "--agentdiff", "--agentdiff-baselines=kept", "--agentdiff-max-divergence=0.1"
    )
    assert "3 failed, 1 passed" in said
    for words in (
        "exceeded max_divergence of 0.1",
        "there is no baseline at",
        "ran no agent",
        "test_same.json is updated",
    ):
        assert words in said


@pytest.mark.parametrize(
    ("conftest", "flags", "env", "tasks"),
    [
        ("", ("-p", "xdist", "-n", "2"), {}, 3),
        (OWN_PROVIDER, (), {"AGENTDIFF_TASKS": "test_threads"}, 2),
    ],
    ids=["no provider, in parallel", "a provider of its own, selected"],
)
def test_under_exec_each_test_is_a_task_counted_once(cli, tmp_path, conftest, flags, env, tasks):
    (tmp_path / "test_shop.py").write_text(AGENT)
    (tmp_path / "conftest.py").write_text(conftest)
    cli("exec", "--", *PYTEST, *flags, env=ALONE | env)
    # The shared fixture's call is a run of its own, with no outcome.
    query = "select task, passed, tool_calls from runs where passed is not null order by task"
    assert [tuple(row.values()) for row in json.loads(cli("sql", query, "--format", "json").stdout)] == [
        ("test_shop.py::test_refund", True, 2),
        ("test_shop.py::test_threads[False]", False, 2),
        ("test_shop.py::test_threads[True]", True, 2),
    ][-tasks:]
    reasons = cli(
        "sql", "select failed_checks[1] as why from runs where not passed", "--format", "json"
    ).stdout
    assert json.loads(reasons) == [{"why": "assert False"}]


def test_parameters_that_differ_only_in_punctuation_get_files_of_their_own(tmp_path):
    names = {
        file_name(f"test_a.py::test[{text}]", tmp_path)
        for text in ("a b", "a/b", "東", "京", "x" * 400, "x" * 401)
    }
    assert len(names) == 6 and max(map(len, names)) < 200
