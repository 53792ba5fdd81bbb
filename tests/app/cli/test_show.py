import json

from msgspec.structs import replace

from tests.support.runs import fill, run_spans


def test_a_subagents_steps_hang_under_its_call(cli, tmp_path):
    outer = run_spans(tool={"gen_ai.tool.name": "delegate\x1b[2J"})
    agent, chat, _ = run_spans(task=None, root={"gen_ai.agent.name": "reporter"})
    inside = {"trace_id": outer[0].trace_id, "start_ns": outer[2].start_ns, "end_ns": outer[2].end_ns}
    fill(
        tmp_path / ".agentdiff",
        outer,
        [replace(agent, parent_span_id=outer[2].span_id, **inside), replace(chat, **inside)],
    )

    text = cli("show", outer[0].trace_id).stdout

    [tool, subagent] = (
        next(line.index(w) for line in text.splitlines() if w in line) for w in ("tool ", "subagent ")
    )
    assert tool < subagent
    assert 'delegate\\x1b[2J {"amount": 49.99}' in text
    assert "200 tokens in, 40 out" in text


def test_spans_show_as_sent_and_json_has_the_steps(cli, tmp_path):
    spans = run_spans()
    fill(tmp_path / ".agentdiff", spans)

    tree = cli("show", spans[0].trace_id, "--spans").stdout
    run = json.loads(cli("show", spans[0].trace_id, "--format", "json").stdout)

    assert all(span.span_id in tree for span in spans)
    assert [step["kind"] for step in run["steps"]] == ["llm", "tool"]


def test_a_name_that_fits_several_runs_asks_for_a_key(cli, tmp_path):
    fill(tmp_path / ".agentdiff", *(run_spans(ref, root={"agentdiff.run_id": "r1"}) for ref in "ab"))

    done = cli("show", "r1")

    assert done.returncode == 2
    assert "names 2 runs" in done.stderr
