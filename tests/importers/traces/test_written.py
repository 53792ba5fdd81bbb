"""Files that each tool really wrote, against the counts of the scripted model that it talked to."""

import gzip
import json
import os
import random
from pathlib import Path

import pytest

from agentdiff import load_trace
from agentdiff.api.sources import load
from agentdiff.model.errors import AgentdiffError
from tests.runs.assemble.spans import outline

WRITTEN = Path(__file__).with_name("written")
SERVED = json.loads((WRITTEN / "served.json").read_text())
DELEGATED = {"claude-code": ("Agent", "general-purpose", "Bash"), "inspect.eval": ("clerk", "clerk", "track")}


def written(name):
    return WRITTEN / name if (WRITTEN / name).is_dir() else WRITTEN / f"{name}.gz"


@pytest.mark.parametrize("name", SERVED)
def test_a_tools_own_file_gives_what_the_model_served(name):
    (run,) = load(written(name)).runs
    counts = [run.llm_calls, len(run.tool_calls), run.input_tokens, run.cache_read_tokens, run.output_tokens]
    # The printed stream leaves out a subagent's last reply, though its totals count it.
    counts[0] += name == "claude-code-stream.jsonl"
    assert (counts, run.incomplete, run.cost_usd > 0) == (SERVED[name], (), True)
    failed = [call.arguments for call in run.tool_calls if call.is_error]
    # LiteLLM sees only the requests, and nothing in them marks the tool's answer as an error.
    assert failed in ([{"order": 8}], [{"command": "false"}], [{"cmd": "false"}]) or name == "litellm.binpb"


@pytest.mark.parametrize("name", DELEGATED)
def test_a_subagent_works_inside_the_call_that_started_it(name):
    call, agent, tool = DELEGATED[name]
    inner = ["llm", f"tool {tool}", f"tool {tool}", "llm"]
    expected = ["llm", f"tool {call}", f"  agent {agent}", *(f"    {step}" for step in inner), "llm"]
    assert outline(load(written(name)).runs[0]) == expected


def test_a_session_without_its_subagents_file_is_incomplete(tmp_path):
    (session,) = written("claude-code").glob("*.gz")
    (tmp_path / session.name).write_bytes(session.read_bytes())
    assert load(tmp_path).runs[0].incomplete == ("a subagent's records are missing",)


def test_inspect_keeps_the_task_the_epoch_and_the_scores_and_leaves_out_the_grader():
    loaded = load(written("inspect.eval"))
    (run,) = loaded.runs
    assert (run.task, run.repeat, run.passed, run.ending) == ("orders/delegated", "1", True, "completed")
    assert run.scores == {"includes": 1, "model_graded_qa": 1}
    assert loaded.warnings == ["left out model requests of graders and simulated users: 1"]


def test_an_archive_that_is_cut_short_keeps_its_whole_samples(tmp_path):
    content = gzip.decompress(written("inspect.eval").read_bytes())
    (tmp_path / "log.eval").write_bytes(content[: content.index(b"header.json")])
    loaded = load(tmp_path / "log.eval")
    assert [run.task for run in loaded.runs] == ["orders/delegated"]
    assert "cut short" in loaded.damage[0]


def places(value):
    for key in range(len(value)) if isinstance(value, list) else value if isinstance(value, dict) else ():
        yield value, key
        yield from places(value[key])


@pytest.mark.parametrize(
    "name", [name for name in SERVED if "json" in name and "otlp" not in name and "mastra" not in name]
)
def test_no_value_in_the_wrong_place_crashes(name, tmp_path):
    text, chance = gzip.decompress(written(name).read_bytes()).decode(), random.Random(name)
    for _ in range(int(os.environ.get("FUZZ_ROUNDS", "6"))):
        lines = [json.loads(line) for line in (text.splitlines() if name.endswith("l") else [text])]
        found = list(places(lines))
        for holder, key in chance.sample(found, len(found) // 25 + 1):
            holder[key] = chance.choice([None, 7, -1e308, 2**70, True, "x", "\ud800", [], [3], {}, {"a": []}])
        (tmp_path / name).write_text("\n".join(map(json.dumps, lines)))
        try:
            assert load(tmp_path / name).runs
        except AgentdiffError as error:
            assert name in str(error)


def test_a_subagents_file_by_itself_is_a_run():
    (file,) = written("claude-code").rglob("agent-*.jsonl.gz")
    assert [(run.task, run.llm_calls) for run in load(file).runs] == [("Try the shell.", 2)]


def test_only_a_pair_takes_an_exports_other_spans_for_steps():
    path = written("langsmith-langgraph.jsonl")
    assert outline(load(path).runs[0]) == ["llm", "tool track", "tool track", "llm"]
    assert outline(load_trace(path))[:3] == ["agent shop", "other model", "llm"]
