"""`run` and `exec` on an agent that calls a scripted model over HTTP, with tracing or without."""

import json
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.runner.project import notes
from tests.support.model import raw_server, scripted_model

AGENT = Path(__file__).with_name("http_agent.py").read_text()
EVALS = """
import importlib.util, os, pytest
from agent import ask

@pytest.fixture(scope="session", autouse=True)
def warm():
    assert not (importlib.util.find_spec("opentelemetry") or importlib.util.find_spec("agentdiff"))
    ask("warm up")

@pytest.mark.parametrize("expected", ["Done.", "Other."])
def test_same_question(expected):
    assert ask("refund") == expected

def test_two_conversations():
    ask("refund"), ask("search")

def test_no_agent():
    pass

def test_broken():
    import missing_tool
"""
COMMAND = ("--", "python", "-S", "agent.py")
LOOKS_TRACED = {"telemetry.py": "import opentelemetry\n"}


def agent(traced=False, result="49.99"):
    return {"agent.py": AGENT.replace("TRACED = False", f"TRACED = {traced}").replace("49.99", result)}


@pytest.fixture
def model():
    with scripted_model(lambda request: "Done." if request.step else [("look", {})]) as running:
        yield running


@pytest.fixture
def do(cli, project, model):
    """Runs a command line in the project. For `run`, the result has the JSON report."""

    def do(*arguments, env=None):
        if arguments[0] == "run" and "--repeats" not in arguments:
            arguments = ("run", "--base", "main", "--format", "json", *arguments[1:])
        result = cli(*arguments, cwd=project.path, env=project.env | model.environment | (env or {}))
        result.report = json.loads(result.stdout) if "--base" in arguments and result.stdout else None
        return result

    do.rows = lambda query: [
        tuple(r.values()) for r in json.loads(do("sql", query, "--format", "json").stdout)
    ]
    return do


def branch(project, base, head):
    project.repository.commit(base)
    project.repository.git("switch", "--quiet", "--create", "change")
    project.repository.commit(head)


def addresses(project):
    return project.journal.read_text().split()


def bare_python(folder):
    """An interpreter that has pytest and pytest-xdist, and nothing of ours or of OpenTelemetry."""
    venv.create(folder, symlinks=True)
    [packages] = folder.glob("lib/*/site-packages")
    names = (
        "_pytest",
        "pytest",
        "pytest_xdist-*",
        "xdist",
        "execnet",
        "pluggy*",
        "iniconfig",
        "packaging",
        "pygments",
        "py.py",
    )
    for path in (path for name in names for path in Path(sysconfig.get_path("purelib")).glob(name)):
        (packages / path.name).symlink_to(path)
    return folder / "bin/python"


def test_under_xdist_each_test_is_a_task_with_its_outcome_though_nothing_is_installed(
    do, project, model, tmp_path
):
    project.repository.commit(agent() | {"test_shop.py": EVALS})
    done = do("exec", "--", bare_python(tmp_path / "bare"), "-m", "pytest", "-n", "2")
    assert done.returncode == 1 and "2 failed, 3 passed" in done.stdout, done.stdout
    assert do.rows("select task, passed, llm_calls, tool_calls from runs order by task") == [
        ("test_shop.py::test_broken", False, 0, 0),
        ("test_shop.py::test_same_question[Done.]", True, 2, 1),
        ("test_shop.py::test_same_question[Other.]", False, 2, 1),
        ("test_shop.py::test_two_conversations", True, 4, 2),
        *[("warm up", None, 2, 1)] * 2,
    ]
    assert len(model.served) == 12
    assert do.rows("select failed_checks[1] from runs where not passed order by task") == [
        ("ModuleNotFoundError: No module named 'missing_tool'",),
        ("AssertionError: assert 'Done.' == 'Other.'",),
    ]


def test_in_a_suite_each_task_has_its_turns_and_its_checks_see_the_calls(do, project, model, tmp_path):
    tasks = [
        {"id": "talk", "turns": ["refund", "search"], "expect": {"tools": ["look", "look"]}},
        {"id": "wrong", "input": "refund", "expect": {"tools": ["pay"]}},
    ]
    suite = {"suite": "shop", "agent": "agent:ask", "holdout_fraction": 0, "tasks": tasks}
    project.repository.commit(agent() | {"suite.yaml": json.dumps(suite)})
    bare_python(tmp_path / "bare")
    done = do("run", "--suite", "suite.yaml", "--repeats", "2", env={"VIRTUAL_ENV": tmp_path / "bare"})
    assert done.returncode == 0, done.stderr
    rows = do.rows("select task, passed, llm_calls, tool_calls from runs order by task")
    assert rows == [("talk", True, 4, 2)] * 2 + [("wrong", False, 2, 1)] * 2 and len(model.served) == 12


@pytest.mark.parametrize(
    ("mode", "models", "redirected"),
    [("auto", "own", [True, False]), ("otlp", "own", [False, False]), ("proxy", "gpt-4o", [True, True])],
)
def test_a_call_seen_both_ways_counts_once_and_keeps_its_task(do, project, model, mode, models, redirected):
    project.repository.commit(agent(traced=True))
    assert do("exec", "--runs", "2", "--capture", mode, *COMMAND).returncode == 0
    assert [address != model.url for address in addresses(project)] == redirected
    query = "select task, model, count(distinct run_key), count(*) from llm_calls group by all order by task"
    assert do.rows(query) == [("own refund", models, 2, 4), ("own search", models, 2, 4)]


def test_run_never_redirects_an_agent_whose_code_imports_tracing_and_that_sends_spans(do, project, model):
    branch(project, agent(traced=True) | LOOKS_TRACED, {})
    assert do("run", "--runs", "1", *COMMAND).report["head"]["runs"] == 2
    assert addresses(project) == [model.url] * 2


@pytest.mark.parametrize(
    ("base", "head", "files", "executions"),
    [(False, True, {}, 4), (True, False, {}, 5), (False, False, LOOKS_TRACED, 5)],
    ids=["head is traced", "base is traced", "both only look traced"],
)
def test_if_either_side_has_no_spans_both_use_the_proxy(do, project, base, head, files, executions):
    branch(project, agent(base) | files, agent(head))
    report = do("run", "--runs", "2", "--task-by", "prompt", *COMMAND).report
    assert (report["base"]["runs"], report["head"]["runs"], report["findings"]) == (4, 4, [])
    assert "instrumentation" not in notes(report) and ("capture" in notes(report)) == (base != head)
    assert len(addresses(project)) == executions


def test_a_suite_at_two_refs_counts_each_request_once_and_replays(do, project, model):
    tasks = [{"id": "talk", "turns": ["refund", "search"], "expect": {"tools": ["look", "look"]}}]
    suite = {"suite": "shop", "agent": "agent:ask", "holdout_fraction": 0, "tasks": tasks}
    branch(project, agent() | {"suite.yaml": json.dumps(suite)}, {})
    report = do("run", "--suite", "suite.yaml", "--runs", "1", "--replay").report
    assert do.rows("select task, passed, llm_calls, tool_calls from runs") == [("talk", True, 4, 2)] * 2
    assert (len(model.served), [task["replayed_requests"] for task in report["replay"]["tasks"]]) == (4, [4])


def test_when_nothing_came_it_gives_the_lines_to_add(do, project, model):
    project.repository.commit(agent())
    done = do("exec", *COMMAND, env={"FIXED_URL": model.url})
    assert 'base_url=os.environ.get("OPENAI_BASE_URL"' in done.stderr and "Bedrock" in done.stderr
    assert len(addresses(project)) == 1


def test_max_spend_stops_at_the_request_that_crosses_it_and_the_cut_run_does_not_count(do, project, model):
    prices = "[prices.gpt-4o]\ninput = 0\noutput = 1e5\n"
    branch(project, agent() | {"agentdiff.toml": prices}, {})
    done = do("run", "--max-spend", "7", *COMMAND)
    costs = [exchange.output_tokens / 10 for exchange in model.served]
    assert (done.returncode, len(costs)) == (4, 7) and sum(costs[:-1]) <= 7 < sum(costs)
    assert done.report["spent_usd"] == pytest.approx(sum(costs))
    assert (done.report["base"]["runs"], done.report["head"]["runs"]) == (2, 1)


def test_replay_pays_only_for_what_differs_and_with_the_cache_a_refactor_is_free(do, project, model):
    branch(project, agent(), agent(result="499.99"))
    flags = ("--replay", "--cache", "--runs", "2", "--max-runs", "2", "--show-values")
    report = do("run", *flags, *COMMAND).report
    assert len(model.served) == 8 + 2
    differs = {"request": 2, "kind": "tool_result", "subject": "look"}
    assert report["replay"]["tasks"] == [
        {"task": "refund", "requests": 4, "replayed_requests": 2, "first_difference": differs},
        {"task": "search", "requests": 4, "replayed_requests": 4, "first_difference": None},
    ]
    [(total,)] = do.rows("select sum(cost_usd) from runs")
    assert report["spent_usd"] + report["replay"]["saved_usd"] == pytest.approx(total)

    project.repository.commit(agent() | {"notes.md": "A refactor."})
    report = do("run", *flags, *COMMAND).report
    assert (len(model.served), report["spent_usd"], report["replay"]["replayed_requests"]) == (10, 0, 8)
    assert (report["head"]["runs"], report["findings"]) == (4, [])


def test_a_report_that_hides_values_names_no_task_that_is_a_prompt(do, project):
    branch(project, agent(), {})
    assert "refund" not in do("run", "--replay", "--runs", "1", *COMMAND).stdout


def test_exec_replays_offline_names_the_first_miss_and_keeps_its_runs_apart(do, project, model):
    base = project.repository.commit(agent())
    do("exec", *COMMAND)
    head, served = project.repository.commit(agent(result="499.99")), len(model.served)
    done = do("exec", "--replay", "HEAD~1", *COMMAND)
    assert done.returncode != 0 and len(model.served) == served
    assert "no recorded answer to request 2: the result of look differs" in done.stderr
    assert sorted(do.rows("select distinct ref from runs")) == sorted([(base,), (f"replay@{head}",)])


def test_redaction_applies_to_what_the_proxy_stores_and_records(do, project):
    project.repository.commit(agent(result="card 4111-1111"))
    key = {"AGENTDIFF_FINGERPRINT_KEY": "k" * 16}
    done = do("exec", "--redact", "content", *COMMAND, env=key)
    assert done.returncode == 0, done.stderr
    assert do.rows("select count(*), sum(tool_calls) from runs") == [(2, 2)]
    assert do.rows(
        "select count(*) from spans where attributes::text similar to '.*(4111-1111|refund|Done).*'"
    ) == [(0,)]
    assert "no recorded responses" in do("exec", "--replay", "HEAD", *COMMAND).stderr


def test_the_users_endpoint_is_named_when_replaced_and_gets_a_copy_with_forward(do, project):
    project.repository.commit(agent(traced=True))
    copies = []

    def answer(handler, body):
        copies.append(
            (handler.path, handler.headers["Api-Key"], b"own refund" in body or b"own search" in body)
        )
        handler.reply({})

    with raw_server(answer) as url:
        env = {"OTEL_EXPORTER_OTLP_ENDPOINT": url, "OTEL_EXPORTER_OTLP_HEADERS": "api-key=a%20b"}
        assert (
            "not to your OTEL_EXPORTER_OTLP_ENDPOINT" in do("exec", *COMMAND, env=env).stderr and not copies
        )
        assert "not to your" not in do("exec", "--forward", *COMMAND, env=env).stderr
    assert copies == [("/v1/traces", "a b", True)] * 4
    assert (
        "could not send 4 export requests: cannot reach" in do("exec", "--forward", *COMMAND, env=env).stderr
    )
    assert do("exec", "--forward", *COMMAND).returncode == 2
