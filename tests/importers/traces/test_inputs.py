"""Formats whose tools need more than a scripted model to run, and what holds for every format."""

import gzip
import json
import zipfile

import pytest

from agentdiff.api.sources import load
from agentdiff.model.errors import AgentdiffError
from agentdiff.model.run import HIDDEN_CALLS
from agentdiff_collector import limits
from agentdiff_collector.files import compression
from tests.runs.assemble.spans import outline

CALL = {"id": "c", "type": "function", "function": {"name": "track", "arguments": '{"order": 7}'}}
MESSAGES = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "Where is order 7?"},
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c", "content": "Error: no such order"},
    {"role": "assistant", "content": "It is lost."},
]
ANTHROPIC = [
    MESSAGES[1],
    {
        "role": "assistant",
        "content": [{"type": "tool_use", "id": "c", "name": "track", "input": {"order": 7}}],
    },
    {
        "role": "user",
        "content": [{"type": "tool_result", "tool_use_id": "c", "content": "No.", "is_error": True}],
    },
    {"role": "assistant", "content": [{"type": "text", "text": "It is lost."}]},
]
RESPONSES = [
    MESSAGES[1],
    {"type": "reasoning", "summary": []},
    {"type": "function_call", "call_id": "c", **CALL["function"]},
    {"type": "function_call_output", "call_id": "c", "output": "Error: no such order"},
    {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "It is lost."}]},
]
GEMINI = [
    {"role": "user", "parts": [{"text": "Where is order 7?"}]},
    {"role": "model", "parts": [{"functionCall": {"name": "track", "args": {"order": 7}}}]},
    {"role": "user", "parts": [{"functionResponse": {"name": "track", "response": {"error": "No."}}}]},
    {"role": "model", "parts": [{"text": "It is lost."}]},
]
REACT = [
    MESSAGES[1],
    {
        "role": "assistant",
        "content": 'Thought:\nLook.\nAction:\n{"name": "track", "arguments": {"order": 7}}',
    },
    {"role": "user", "content": "API output: Error: no such order"},
    MESSAGES[4],
]


def save(path, *values):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(value) + "\n" for value in values))
    return path


def episode(messages=MESSAGES, task=1, trial=0, reward=0.0):
    info = {"reward_info": {"info": {"r_actions": reward}}}
    return {"task_id": task, "reward": reward, "info": info, "traj": messages, "trial": trial}


@pytest.mark.parametrize(
    "lines",
    [
        [MESSAGES],
        MESSAGES,
        [[MESSAGES]],
        [{"messages": ANTHROPIC}],
        [RESPONSES],
        [{"contents": GEMINI}],
        [[episode()]],
        [[episode(REACT)]],
    ],
    ids=["list", "lines", "lists", "anthropic", "responses", "gemini", "tau-bench", "react"],
)
def test_every_shape_of_messages_gives_the_same_run(tmp_path, lines):
    (run,) = load(save(tmp_path / "a.json", *lines)).runs
    assert (outline(run), run.prompt, run.output) == (
        ["llm", "tool track", "llm"],
        "Where is order 7?",
        "It is lost.",
    )
    assert (run.steps[1].arguments, run.steps[1].is_error) == ({"order": 7}, True)
    assert (run.duration_ms, run.input_tokens, run.steps[1].duration_ms) == (None, None, None)


def test_tau_bench_keeps_the_trial_the_outcome_and_the_failed_check(tmp_path):
    (run,) = load(save(tmp_path / "a.json", [episode(trial=2)])).runs
    assert (run.task, run.repeat, run.passed, run.ending, run.failed_checks) == (
        "1",
        "2",
        False,
        "done",
        ("database",),
    )


def test_tau2s_simulated_user_is_left_out_also_in_the_folder_form(tmp_path):
    usage = {"prompt_tokens": 9, "completion_tokens": 1}
    users = {"role": "user", "usage": usage, "tool_calls": [{"id": "u", "name": "reboot", "arguments": {}}]}
    messages = [
        {"role": "assistant", "content": "Hi!"},
        {"role": "user", "content": "No signal.", "usage": usage},
        {"role": "assistant", "content": "Reboot.", "usage": usage},
        users,
        {"role": "tool", "id": "u", "content": "done", "requestor": "user"},
        {"role": "user", "content": "Still none.", "usage": usage},
        {"role": "assistant", "content": "Sorry.", "usage": usage},
    ]
    simulation = {"id": "s", "task_id": "t", "termination_reason": "max_steps", "reward_info": {"reward": 0}}
    save(tmp_path / "results.json", {"info": {"user_info": {}, "agent_info": {"llm": "gpt-4o"}}})
    save(tmp_path / "simulations" / "s.json", simulation | {"messages": messages})
    for path in (tmp_path, tmp_path / "results.json"):
        (run,) = load(path).runs
        assert [(step.name, step.turn) for step in run.steps] == [("gpt-4o", 0), ("gpt-4o", 1)]
        assert (run.input_tokens, run.ending, run.passed) == (18, "max_steps", False)


def atif(**fields):
    call = {"tool_call_id": "c", "function_name": "delegate", "arguments": {}}
    observed = {"results": [{"source_call_id": "c", "content": "ok", **fields}]}
    step = {"source": "agent", "tool_calls": [call], "observation": observed, "metrics": {"prompt_tokens": 9}}
    return {
        "schema_version": "ATIF-v1.6",
        "agent": {"name": "helper" if not fields else "main"},
        "steps": [step],
    }


def test_a_harbor_job_gives_one_run_for_each_trial_with_or_without_a_trajectory(tmp_path):
    trial = {"task_name": "hello", "agent_info": {"name": "main"}, "agent_execution": {"started_at": None}}
    save(
        tmp_path / "a/result.json", trial | {"trial_name": "a", "verifier_result": {"rewards": {"reward": 0}}}
    )
    save(
        tmp_path / "a/agent/trajectory.json",
        atif(subagent_trajectory_ref=[{"trajectory_path": "/logs/sub.json"}]),
    )
    save(tmp_path / "a/agent/sub.json", atif())
    save(tmp_path / "a/agent/own-log.json", MESSAGES)
    save(
        tmp_path / "a/verifier/ctrf.json", {"results": {"tests": [{"name": "test_file", "status": "failed"}]}}
    )
    save(
        tmp_path / "b/result.json",
        trial | {"trial_name": "b", "exception_info": {"exception_type": "Timeout"}},
    )
    first, second = sorted(load(tmp_path).runs, key=lambda run: run.run_id)
    assert outline(first) == ["llm", "tool delegate", "  agent helper", "    llm", "    tool delegate"]
    assert (first.task, first.passed, first.failed_checks, first.input_tokens) == (
        "hello",
        False,
        ("test_file",),
        18,
    )
    assert (second.passed, second.ending, second.steps) == (False, "Timeout", [])


def test_a_codex_subagent_is_read_from_its_own_rollout(tmp_path):
    def rollout(name, meta, *items):
        lines = [{"type": "response_item", "payload": item} for item in items]
        save(tmp_path / f"{name}.jsonl", {"type": "session_meta", "payload": {"id": name, **meta}}, *lines)

    spawn = {"type": "function_call", "name": "spawn_agent", "call_id": "c", "arguments": "{}"}
    rollout(
        "top", {}, spawn, {"type": "function_call_output", "call_id": "c", "output": '{"agent_id": "kid"}'}
    )
    origin = {"subagent": {"thread_spawn": {"parent_thread_id": "top", "agent_role": "explorer"}}}
    rollout("kid", {"source": origin}, RESPONSES[-1])
    (run,) = load(tmp_path).runs
    assert outline(run) == ["llm", "tool spawn_agent", "  agent explorer", "    llm"]


def mini(answer):
    messages = [MESSAGES[1], {"role": "assistant", "content": f"```bash\n{answer}\n```"}]
    return {"info": {"exit_status": "Submitted", "mini_version": "1"}, "messages": messages}


def test_each_attempt_takes_the_swe_bench_report_that_is_nearest(tmp_path):
    for attempt, resolved in (("one", True), ("two", False)):
        tests = {"FAIL_TO_PASS": {"failure": [] if resolved else ["test_x"]}}
        save(tmp_path / attempt / "trajs/x-1/x-1.traj.json", mini(attempt))
        save(
            tmp_path / attempt / "logs/x-1/report.json",
            {"x-1": {"resolved": resolved, "tests_status": tests}},
        )
    found = {
        run.steps[1].arguments["command"]: (run.passed, run.failed_checks) for run in load(tmp_path).runs
    }
    assert found == {"one": (True, ()), "two": (False, ("test_x",))}


def test_a_report_that_is_ingested_later_finds_its_run(cli, tmp_path):
    save(tmp_path / "x-1.traj.json", mini("ls"))
    save(tmp_path / "summary.json", {"resolved_ids": ["x-1"], "unresolved_ids": []})
    said = [cli("ingest", name, "--ref", "a").stderr for name in ("x-1.traj.json", "summary.json")]
    assert "mini-swe-agent trajectories: 1 run, 1 model request, 1 tool call, 0 outcomes" in said[0]
    assert json.loads(cli("sql", "select task, passed from runs", "--format", "json").stdout) == [
        {"task": "x-1", "passed": True}
    ]


def test_langfuses_wrappers_are_no_requests_and_its_ai_sdk_calls_have_their_names(tmp_path):
    def observation(id, parent, type, name, start, end, **fields):
        times = {"startTime": f"2026-05-01T10:00:0{start}Z", "endTime": f"2026-05-01T10:00:0{end}Z"}
        return {"id": id, "parentObservationId": parent, "type": type, "name": name, **times, **fields}

    named = json.dumps({"attributes": {"ai.operationId": "ai.toolCall", "ai.toolCall.name": "track"}})
    observations = [
        observation("a", None, "GENERATION", "handle", 0, 9, usageDetails={}, totalCost=0),
        observation("b", "a", "GENERATION", "ai.streamText", 1, 8),
        observation("c", "b", "GENERATION", "ai.streamText.doStream", 2, 3, usageDetails={"input": 9}),
        observation("d", "b", "TOOL", "ai.toolCall", 4, 5, metadata=named),
    ]
    (run,) = load(save(tmp_path / "a.json", {"trace": {"id": "t"}, "observations": observations})).runs
    assert (run.llm_calls, run.input_tokens, [call.name for call in run.tool_calls]) == (1, 9, ["track"])


@pytest.mark.parametrize("pack", [bytes, gzip.compress], ids=["plain", "gzip"])
def test_a_cut_off_file_keeps_its_whole_runs_says_where_it_ends_and_is_not_green(cli, tmp_path, pack):
    episodes = [episode(task=task, trial=trial, reward=1.0) for trial in range(5) for task in range(8)]
    content = json.dumps(episodes, indent=1).encode()
    (tmp_path / "a.json").write_bytes(pack(content))
    (tmp_path / "b.json").write_bytes(pack(content[:-50]))
    assert json.loads(cli("diff", "a.json", "a.json", "--json").stdout)["head"]["runs"] == 40
    done = cli("diff", "a.json", "b.json", "--json")
    assert (json.loads(done.stdout)["verdict"], json.loads(done.stdout)["head"]["runs"]) == (
        "inconclusive",
        39,
    )
    last_line = content[:-50].rstrip().count(b"\n") + 1
    assert f"b.json, line {last_line:,}: not valid JSON: the file is cut short" in done.stderr
    stored = cli("ingest", "b.json")
    assert (stored.returncode, "39 runs" in stored.stderr) == (2, True)


def test_a_broken_line_loses_only_itself(tmp_path):
    line = json.dumps({"messages": MESSAGES, "score": float("nan")})
    (tmp_path / "a.jsonl").write_text(f"{line}\n{line[:40]}\n{line}\n")
    loaded = load(tmp_path / "a.jsonl")
    assert (len(loaded.runs), len(loaded.damage)) == (2, 1)


def test_an_unknown_file_gets_the_formats_and_the_way_to_convert(cli, tmp_path):
    save(tmp_path / "a.json", {"rows": [1]})
    done = cli("ingest", "a.json")
    assert (done.returncode, "Inspect logs" in done.stderr, '"messages"' in done.stderr) == (2, True, True)


def test_the_input_format_overrides_detection(cli, tmp_path):
    save(tmp_path / "a.json", [episode() | {"messages": MESSAGES}])
    assert "τ-bench" in cli("ingest", "a.json").stderr
    assert "lists of OpenAI" in cli("ingest", "a.json", "--input-format", "messages").stderr
    assert "tau2-bench" in cli("ingest", "a.json", "--input-format", "tau3").stderr


def test_an_archive_that_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(compression, "UNPACKED_BYTES", limits.MIB)
    content = json.dumps([episode()])[:-1].encode() + b" " * 4 * limits.MIB
    with zipfile.ZipFile(tmp_path / "a.eval", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("header.json", content)
    with pytest.raises(AgentdiffError, match="unpacks to over 1 MiB"):
        load(tmp_path / "a.eval")
    (tmp_path / "a.json.gz").write_bytes(gzip.compress(content))
    assert "unpacks to over 1 MiB" in load(tmp_path / "a.json.gz").damage[0]


def test_actions_that_a_trajectory_keeps_only_as_text_are_hidden_calls(tmp_path):
    step = {"source": "agent", "message": "<function=bash>", "observation": {"results": [{"content": "ok"}]}}
    (run,) = load(save(tmp_path / "a.json", atif() | {"steps": [step, step]})).runs
    assert run.incomplete == (HIDDEN_CALLS,)
