import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentdiff import AgentdiffError, compare, load_trace, parse_trace_data
from agentdiff.importers.traces.baseline import baseline_text
from agentdiff.importers.traces.inputs import Inputs
from tests.support.traces import LOOKUP, REFUND, TIMEOUT, agentdelta_file, run, says, trace_data, trace_file

ASKED, ARGUMENTS = "Where is order 7?", {"id": 7}
USAGE = {"input_tokens": 90, "output_tokens": 10}
MESSAGES = [
    {"type": "human", "data": {"content": ASKED}},
    {
        "lc": 1,
        "id": ["langchain", "schema", "messages", "AIMessage"],
        "kwargs": {
            "content": "",
            "tool_calls": [{"id": "c", "name": "track", "args": ARGUMENTS}],
            "usage_metadata": USAGE,
        },
    },
    {"role": "tool", "tool_call_id": "c", "content": "lost", "status": "error"},
]


def at(second):
    return f"2026-05-01T10:00:{second:02}Z"


EXPORTS = {
    "langfuse": {
        "id": "t",
        "observations": [
            {
                "id": "b",
                "type": "TOOL",
                "name": "track",
                "input": ARGUMENTS,
                "level": "ERROR",
                "startTime": at(2),
            },
            {"id": "a", "type": "GENERATION", "usage": {"input": 90, "output": 10}, "startTime": at(1)},
        ],
    },
    "langsmith": {
        "id": "root",
        "name": "shop",
        "run_type": "chain",
        "prompt_tokens": 90,
        "child_runs": [
            {"id": "a", "run_type": "llm", "usage_metadata": USAGE},
            {"id": "b", "run_type": "tool", "name": "track", "inputs": ARGUMENTS, "error": "lost"},
        ],
    },
    "openai_agents": {
        "object": "trace",
        "spans": [
            {"id": "t", "span_data": {"type": "custom", "name": "turn"}},
            {"id": "a", "parent_id": "t", "span_data": {"type": "generation", "usage": USAGE}},
            {
                "id": "b",
                "span_data": {"type": "function", "name": "track", "input": '{"id": 7}'},
                "error": {"message": "lost"},
            },
        ],
    },
    "openinference": [
        {"attributes": {"openinference.span.kind": "LLM", "llm.token_count.prompt": 90}},
        {
            "name": "track",
            "status_code": "ERROR",
            "attributes": {"openinference.span.kind": "TOOL", "input.value": '{"id": 7}'},
        },
    ],
    "langgraph": {"channel_values": {"messages": MESSAGES}},
    "crewai": {"tasks_output": [{"agent": "Clerk", "raw": "Lost", "messages": MESSAGES}]},
}


@pytest.mark.parametrize("adapter", EXPORTS)
def test_each_platforms_export_gives_the_same_steps(adapter):
    read = parse_trace_data(EXPORTS[adapter])
    assert read == parse_trace_data(EXPORTS[adapter], adapter_name=adapter)
    steps = [step for step in read.steps if step.kind != "agent"]
    assert [(step.kind, step.is_error) for step in steps] == [("llm", False), ("tool", True)]
    assert (steps[1].name, steps[1].arguments, read.input_tokens) == ("track", ARGUMENTS, 90)


def test_steps_go_by_their_index_and_a_retry_is_wasted():
    data = trace_data(LOOKUP, REFUND)
    data["steps"][0]["status"] = "retry"
    data["steps"].reverse()
    assert [(step.name, step.is_error) for step in parse_trace_data(data).steps] == [
        ("lookup", True),
        ("refund", False),
    ]


def test_a_missing_total_is_the_sum_of_the_steps_only_if_every_request_has_a_cost():
    data = trace_data(says("a"), says("b"))
    data["steps"][0]["tokens"] = {"estimated_cost_usd": 0.25}
    assert parse_trace_data(data).cost_usd is None
    data["steps"][1]["tokens"] = {"estimated_cost_usd": 0.5}
    assert parse_trace_data(data).cost_usd == 0.75


def test_calls_that_name_one_parent_may_swap():
    def fanned(*calls):
        data = trace_data(says("Plan"), *calls)
        for step in data["steps"][1:]:
            step["parent_id"] = "s0"
        return parse_trace_data(data)

    assert compare(fanned(LOOKUP, REFUND), fanned(REFUND, LOOKUP)).trajectory_divergence_index == 0


def test_a_cycle_of_parents_is_a_loop():
    data = trace_data(LOOKUP, REFUND, says("Done"))
    for step, parent in zip(data["steps"], ("s1", "s0", "s1"), strict=True):
        step["parent_id"] = parent
    assert [loop["type"] for loop in compare(run(), parse_trace_data(data)).loops_detected] == ["graph_cycle"]


@pytest.mark.parametrize(
    ("written", "arguments"),
    [
        ("pay(amount=49.99, to='Ana')", {"amount": 49.99, "to": "Ana"}),
        ("pay({'note': \"it's (late)\"})", {"note": "it's (late)"}),
        ("pay(order=A100)", {"order": "A100"}),
        ("pay(the usual sum)", "the usual sum"),
        ("pay()", {}),
        ("pay({'note': 'cut sh)", {"input": "{'note': 'cut sh"}),
    ],
)
def test_agentdeltas_calls_are_read_into_arguments(tmp_path, written, arguments):
    [step] = load_trace(agentdelta_file(tmp_path / "a.jsonl", [("tool_call", written)])).steps
    assert (step.name, step.arguments) == ("pay", arguments)


def test_agentdeltas_results_join_their_calls(tmp_path):
    nodes = [
        ("start", ASKED),
        ("tool_call", "a()"),
        ("tool_call", "b()"),
        ("tool_return", "A"),
        ("tool_return", "B"),
    ]
    read = load_trace(
        agentdelta_file(tmp_path / "a.jsonl", [*nodes, ("end", "a node's end"), ("end", "Here")])
    )
    assert [(step.name, step.output, step.parallel) for step in read.steps] == [("a", "A", 2), ("b", "B", 2)]
    assert (read.prompt, read.output) == (ASKED, "Here")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows_read_the_same(tmp_path, encoding):
    for path in (
        trace_file(tmp_path / "a.json", says("Café")),
        agentdelta_file(tmp_path / "a.jsonl", [("llm", "Café")]),
    ):
        clean = load_trace(path)
        path.write_text(path.read_text() + "\n", encoding=encoding, newline="\r\n")
        assert load_trace(path) == clean


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (json.dumps(trace_data(LOOKUP))[:-20], "cannot be read as a JSON trace"),
        (json.dumps(trace_data(LOOKUP)).replace('"step_index"', '"index"'), r"step_index.*steps\[0\]"),
        (json.dumps(trace_data(LOOKUP, LOOKUP)).replace("s1", "s0"), "two steps have the step_id 's0'"),
        (
            '{"type": "trace_meta"}\n{"type": "node", "step": 1, "node_type": "song"}',
            "not a valid agentdelta trace",
        ),
        ('{"agent_name": "a", "steps": ' + "[" * 100_000, "cannot be read"),
        (baseline_text([run(says(parent=3))]), "not an earlier step"),
        ('{"type": "trace_meta"}\n{"type": "Node"}', "record 2 has the type 'Node'"),
        ("name,age\nAna,3\n", "agentdelta trace"),
    ],
    ids=range(8),
)
def test_a_bad_file_is_refused_with_the_cause(tmp_path, content, cause):
    (tmp_path / "bad.json").write_text(content)
    with pytest.raises(ValueError, match=cause):
        load_trace(tmp_path / "bad.json")


def damaged(value, position, junk):
    """`value` with the part at `position`, counted depth first, replaced."""
    counter = iter(range(10_000))

    def visit(part):
        if next(counter) == position:
            return junk
        if isinstance(part, dict):
            return {key: visit(item) for key, item in part.items()}
        return [visit(item) for item in part] if isinstance(part, list) else part

    return visit(value)


@pytest.mark.parametrize("data", [*EXPORTS.values(), trace_data(TIMEOUT, cost=1)], ids=[*EXPORTS, "generic"])
@given(
    position=st.integers(0, 30),
    junk=st.sampled_from([None, 7, -1e308, "x", "\ud800", [], [3], {}, {"a": []}]),
)
def test_no_value_in_the_wrong_place_crashes(data, position, junk):
    try:
        read = parse_trace_data(damaged(data, position, junk))
    except AgentdiffError as error:
        assert "trace" in str(error) or "runs" in str(error)
    else:
        assert compare(parse_trace_data(data), read).summary()


def test_otlp_is_left_to_the_collector(tmp_path):
    (tmp_path / "spans.json").write_text('{"resourceSpans": [{"agent_name": 1')
    assert [file.format for file in Inputs([tmp_path / "spans.json"])] == [None]


def test_both_tools_files_are_ingested_once_however_often(cli, tmp_path):
    trace_file(tmp_path / "a.json", says("Plan"), TIMEOUT, REFUND, cost=0.25)
    agentdelta_file(
        tmp_path / "b.jsonl", [("start", ASKED), ("llm", "Looking"), ("tool_call", "track(id=7)")]
    )
    for _ in range(2):
        assert cli("ingest", "a.json", "b.jsonl", "--ref", "v1").returncode == 0
    query = "select ref, task, llm_calls, tool_calls, cost_usd, input_tokens from runs order by task"
    assert [list(row.values()) for row in json.loads(cli("sql", query, "--format", "json").stdout)] == [
        ["v1", "Refund my order", 1, 2, 0.25, None],
        ["v1", ASKED, 1, 1, None, None],
    ]
