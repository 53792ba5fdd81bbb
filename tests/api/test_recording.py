import asyncio
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import agentdiff
from agentdiff.capture.recording.tap import logs_module
from tests.support.model import by_prompt, scripted_model

SCRIPT = by_prompt({"order": [[("lookup", {"order": 7}), ("lookup", {"order": 8})], "Both are paid."]})


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@agentdiff.tool
def lookup(order: int) -> str:
    """Say whether an order is paid."""
    if order < 0:
        raise LookupError("no such order")
    return "paid"


@agentdiff.tool(name="refund")
async def pay_back(amount, **options):
    await asyncio.sleep(0)
    return {"refunded": amount}


def calls(run):
    return [(step.name, step.arguments) for step in run.tool_calls]


def test_marked_tools_and_the_outcome_are_one_run_in_a_file():
    with agentdiff.record("out/run.jsonl", run_id="v1", task="refund") as recording:
        assert lookup(7) == "paid"
        with agentdiff.tool_call("notify", {"to": "ana"}) as call:
            call.result = {"sent": True}
        agentdiff.outcome(True, scores={"tone": 0.9}, output="Refunded")
    run = agentdiff.load_trace("out/run.jsonl")
    assert run == recording.run
    assert calls(run) == [("lookup", {"order": 7}), ("notify", {"to": "ana"})]
    assert [step.output for step in run.steps] == ["paid", '{"sent": true}']
    assert (run.run_id, run.task, run.passed, run.scores, run.output) == (
        "v1",
        "refund",
        True,
        {"tone": 0.9},
        "Refunded",
    )


def test_a_block_that_raises_is_saved_as_a_failed_run():
    with pytest.raises(LookupError), agentdiff.record("run.jsonl"):
        lookup(-1)
    run = agentdiff.load_trace("run.jsonl")
    assert (run.error, run.steps[0].error) == ("LookupError", "LookupError")


def test_each_task_is_a_run_in_the_store_under_the_present_commit(repository, monkeypatch):
    commit = repository.commit({"agent.py": ""})
    monkeypatch.chdir(repository.path)
    for _ in range(2):
        with agentdiff.record(run_id="always the same"):
            for name in ("refund", "refund", "status"):
                with agentdiff.task(name):
                    lookup(7)
                    agentdiff.outcome(name == "refund")
    runs = agentdiff.load_cohort(commit).runs
    assert (
        sorted((run.task, run.passed, len(run.steps)) for run in runs)
        == [("refund", True, 1)] * 4 + [("status", False, 1)] * 2
    )


def test_recordings_that_overlap_keep_their_own_spans():
    async def attempt(amount):
        async with agentdiff.record(f"{amount}.jsonl") as recording:
            await pay_back(amount, currency="EUR")
            await pay_back(amount + 1)
        return calls(recording.run)

    async def both():
        return await asyncio.gather(attempt(10), attempt(20))

    assert asyncio.run(both()) == [
        [("refund", {"amount": n, "currency": "EUR"}), ("refund", {"amount": n + 1})] for n in (10, 20)
    ]


def test_work_in_threads_belongs_to_the_run():
    with agentdiff.record("run.jsonl") as recording, ThreadPoolExecutor(1) as pool:
        lookup(1)
        pool.submit(lookup, 2).result()
    assert calls(recording.run) == [("lookup", {"order": 1}), ("lookup", {"order": 2})]


def test_outside_a_recording_marks_do_nothing_and_no_provider_is_taken():
    before = trace.get_tracer_provider()
    with agentdiff.record("run.jsonl") as recording:
        lookup(1)
    with agentdiff.task("later"):
        assert lookup(2) == "paid"
        agentdiff.outcome(True)
    assert len(recording.run.steps) == 1 and trace.get_tracer_provider() is before


def test_an_empty_recording_says_what_to_turn_on():
    with pytest.warns(UserWarning, match="instrumentation"), agentdiff.record("run.jsonl"):
        pass


def test_content_sent_as_log_records_is_kept():
    logger = logs_module("opentelemetry.{_}logs").get_logger("instrumentor")
    with (
        agentdiff.record("run.jsonl") as recording,
        trace.get_tracer("instrumentor").start_as_current_span("chat m"),
    ):
        trace.get_current_span().set_attribute("gen_ai.operation.name", "chat")
        logger.emit(event_name="gen_ai.choice", body={"index": 0, "message": {"content": "Hello"}})
    assert recording.run.output == "Hello"


def test_a_framework_with_a_provider_of_its_own_is_heard_and_still_exports():
    pydantic_ai = pytest.importorskip("pydantic_ai")
    from pydantic_ai.models.instrumented import InstrumentationSettings
    from pydantic_ai.models.test import TestModel

    provider, exported = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exported))
    agent = pydantic_ai.Agent(TestModel(), name="shop", tools=[lookup.__wrapped__])
    agent.instrument = InstrumentationSettings(tracer_provider=provider)
    with agentdiff.record("run.jsonl") as recording:
        asyncio.run(agent.run("Is it paid?"))
    assert [step.kind for step in recording.run.steps] == ["llm", "tool", "llm"]
    assert (recording.run.agent, recording.run.task, len(exported.get_finished_spans())) == (
        "shop",
        "Is it paid?",
        4,
    )


LANGGRAPH = """
import asyncio, sys
import agentdiff
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI

def lookup(order: int) -> str:
    "Say whether an order is paid."
    return "paid"

agent = create_agent(ChatOpenAI(model="gpt-4o-mini", base_url=sys.argv[1], api_key="unused"), [lookup])
asked = {"messages": [("user", "Is my order paid?")]}

def record_each(prefix, with_callback):
    with agentdiff.record(f"{prefix}-sync.jsonl") as callback:
        agent.invoke(asked, config={"callbacks": [callback] * with_callback})

    async def main():
        async with agentdiff.record(f"{prefix}-async.jsonl") as callback:
            await agent.ainvoke(asked, config={"callbacks": [callback] * with_callback})

    loop.run_until_complete(main())

loop = asyncio.new_event_loop()
record_each("callback", True)
from opentelemetry.instrumentation.langchain import LangchainInstrumentor
LangchainInstrumentor().instrument()
record_each("instrumented", False)
record_each("both", True)
"""


def test_langgraph_is_recorded_once_by_callback_by_instrumentor_or_by_both(tmp_path):
    pytest.importorskip("langgraph")
    with scripted_model(SCRIPT) as model:
        done = subprocess.run([sys.executable, "-c", LANGGRAPH, model.url], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    runs = [agentdiff.load_trace(path) for path in tmp_path.glob("*.jsonl")]
    assert len(runs) == 6
    for run in runs:
        assert [step.kind for step in run.steps] == ["llm", "tool", "tool", "llm"]
        assert sorted(step.arguments["order"] for step in run.tool_calls) == [7, 8]
        assert run.steps[1].parallel == run.steps[2].parallel is not None
        assert (run.task, run.output) == ("Is my order paid?", "Both are paid.")
        assert run.input_tokens == sum(served.input_tokens for served in model.served[:2])


def test_agentdeltas_calls_work_on_recordings():
    for name, city in (("a", "Tokyo"), ("b", "Kyoto")):
        with agentdiff.record(f"{name}.jsonl", run_id=name) as callback:
            callback.on_chain_start({}, {"input": "Weather?"})
            callback.on_tool_start({"name": "weather"}, city)
            callback.on_tool_end("sunny")
            callback.on_chain_end({"output": "Sunny."})
    result = agentdiff.diff_traces("a.jsonl", "b.jsonl", fork_threshold=0.70, match_threshold=0.85)
    assert result.has_regression and result.summary["fork_step"] == 1
    assert "Kyoto" in result.fork_point.description


def test_under_exec_marks_reach_the_collector_with_no_set_up(cli):
    program = (
        "import agentdiff\nwith agentdiff.task('t'), agentdiff.tool_call('pay', {}): agentdiff.outcome(True)"
    )
    assert cli("exec", "--", sys.executable, "-c", program).returncode == 0
    rows = json.loads(cli("sql", "select task, passed, tool_calls from runs", "--format", "json").stdout)
    assert rows == [{"task": "t", "passed": True, "tool_calls": 1}]


def test_the_projects_redaction_applies_to_the_file_and_to_the_store(tmp_path):
    (tmp_path / "agentdiff.toml").write_text('redact = ["key:card"]')
    with agentdiff.record("run.jsonl", ref="main", store="store"):
        asyncio.run(pay_back(5, card="4242-4242"))

    (run,) = agentdiff.load_cohort("main", "store").runs
    assert calls(run) == [("refund", {"amount": 5, "card": "[REDACTED]"})]
    assert "4242-4242" not in (tmp_path / "run.jsonl").read_text()
