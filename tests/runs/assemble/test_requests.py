import pytest

from tests.runs.assemble.spans import agent, chat, log, outline, runs, span, the_run, tool

TOTALS = {"gen_ai.usage.input_tokens": 29_899, "gen_ai.usage.output_tokens": 40}


def test_an_agents_totals_are_not_added_to_its_requests():
    top = agent(attributes=TOTALS)
    counts = (7000, 7400, 7600, 7899)
    run = the_run(
        top, *(chat(10 * n, 10 * n + 5, tokens=(each, 10), parent=top) for n, each in enumerate(counts))
    )
    assert (run.llm_calls, run.input_tokens) == (4, 29_899)


def test_an_agent_that_repeats_only_its_last_request_adds_nothing_either():
    top = agent(attributes={"gen_ai.usage.input_tokens": 100})
    assert the_run(top, chat(1, 2, tokens=(70, 1), parent=top), chat(3, 4, parent=top)).input_tokens == 170


def test_a_remote_agents_usage_counts():
    top = agent()
    run = the_run(top, chat(1, 2, parent=top), agent("remote", 3, 9, TOTALS, parent=top))
    assert (run.input_tokens, outline(run)) == (29_999, ["llm", "agent remote", "  llm"])


def test_a_request_inside_a_request_is_one_request_and_knows_all_that_either_did():
    outer = chat(0, 10, {"gen_ai.usage.cache_read.input_tokens": 4}, tokens=(9, 12), scope="framework")
    http = span("POST", 1, 9, parent=outer)
    run = the_run(outer, http, chat(2, 8, tokens=(9, 12), says="Hello", parent=http, scope="client"))
    assert (run.llm_calls, run.input_tokens, run.output_tokens) == (1, 9, 12)
    assert (run.cache_read_tokens, run.output) == (4, "Hello")


def test_a_request_span_around_a_whole_loop_is_none_of_its_requests():
    outer = chat(0, 10, tokens=(200, 20))
    run = the_run(
        outer, chat(1, 2, parent=outer), tool("search", 3, 4, parent=outer), chat(5, 6, parent=outer)
    )
    assert (outline(run), run.input_tokens) == (["llm", "tool search", "llm"], 200)


def test_a_request_under_one_that_had_ended_is_another_request():
    first = chat(0, 5)
    assert the_run(first, chat(6, 9, parent=first)).llm_calls == 2


def test_two_instrumentors_side_by_side_describe_one_request():
    top = agent()
    twins = [chat(t + n, t + 8, parent=top, scope=scope) for t in (0, 10) for n, scope in enumerate("ab")]
    assert the_run(top, *twins).llm_calls == 2


def test_equal_requests_of_one_instrumentor_at_one_time_are_two():
    top = agent()
    run = the_run(top, chat(0, 8, parent=top), chat(0, 8, parent=top))
    assert [step.parallel for step in run.steps] == [0, 0]


def test_a_replayed_response_id_does_not_merge_requests():
    top, same = agent(), {"gen_ai.response.id": "r1"}
    assert the_run(top, chat(0, 2, same, parent=top), chat(3, 5, same, parent=top, scope="b")).llm_calls == 2


def test_a_second_instrumentor_that_starts_its_own_traces_adds_no_runs():
    top = agent(scope="framework")
    echo = chat(2, 8, {"gen_ai.usage.cache_read.input_tokens": 64}, trace=2, scope="client")
    later = chat(2000, 2008, trace=3, scope="client")
    first, second = runs(top, chat(1, 9, parent=top, scope="framework"), echo, later)
    assert (first.llm_calls, first.cache_read_tokens, second.llm_calls) == (1, 64, 1)


def test_a_request_whose_model_and_usage_were_dropped_is_kept_with_a_note():
    kept = {"openinference.span.kind": "LLM", "llm.input_messages.70.message.role": "user"}
    run = the_run(span("ChatCompletion", 0, 1, kept, dropped_attributes=41))
    assert (run.llm_calls, run.input_tokens, run.cost_usd, run.steps[0].name) == (1, None, None, "")
    assert run.incomplete == ("attributes or events were dropped by the SDK",)


def test_a_request_that_lost_its_kind_is_known_by_its_messages():
    kept = {"llm.input_messages.0.message.role": "user", "llm.input_messages.0.message.content": "Hi"}
    assert the_run(span("ChatCompletion", 0, 1, kept, dropped_attributes=9)).llm_calls == 1


def test_a_total_is_unknown_only_if_no_request_gave_one():
    top = agent()
    run = the_run(top, chat(0, 1, parent=top), chat(2, 3, tokens=None, parent=top))
    assert (run.input_tokens, run.cache_read_tokens, run.cost_usd) == (100, None, None)


def test_messages_in_log_records_with_no_timestamp_join_their_span():
    request = chat(0, 10)
    asked = {"id": "c1", "function": {"name": "search", "arguments": '{"q": "x"}'}}
    run = the_run(
        log("gen_ai.choice", 9, on=request, body={"index": 0, "message": {"tool_calls": [asked]}}),
        log("", 1, {"event.name": "gen_ai.user.message"}, on=request, body={"content": "Find x."}),
        request,
    )
    assert (run.task, [(call.name, call.arguments) for call in run.tool_calls]) == (
        "Find x.",
        [("search", {"q": "x"})],
    )


def test_messages_whose_span_never_came_are_a_request_with_a_note():
    lost = chat(0, 10)
    run = the_run(
        log("gen_ai.user.message", 1, on=lost, body={"content": "Hi"}),
        log("gen_ai.choice", 9, on=lost, body={"message": {"content": "Hello"}}),
    )
    assert (run.task, run.output, run.incomplete) == ("Hi", "Hello", ("a request's span is missing",))


SESSION = {"session.id": "s1"}
BARE = {"model": "claude-haiku-4-5", "input_tokens": 5, "output_tokens": 7, "cache_read_tokens": 1000}


def claude_logs(session="s1", **request):
    def event(name, time, attributes):
        attributes = {"event.name": name, "session.id": session} | attributes
        return log("", time, attributes, body=f"claude_code.{name}")

    return [
        event("user_prompt", 0, {"prompt": "Fix the test."}),
        event(
            "api_request",
            10,
            {key: str(value) for key, value in BARE.items()} | {"cost_usd": "0.25"} | request,
        ),
        event("tool_result", 20, {"tool_name": "Bash", "success": "false", "tool_input": '{"command":"ls"}'}),
    ]


def test_log_records_with_no_trace_are_grouped_by_their_tags():
    found = runs(*claude_logs("s1"), *claude_logs("s2"))
    assert [(run.run_id, run.task, run.input_tokens, run.cost_usd) for run in found] == [
        ("s1", "Fix the test.", 1005, 0.25),
        ("s2", "Fix the test.", 1005, 0.25),
    ]
    assert [(call.arguments, call.is_error) for call in found[0].tool_calls] == [({"command": "ls"}, True)]


@pytest.mark.parametrize("identity", [{}, {"request_id": "req_1"}])
def test_a_request_that_came_as_a_log_record_and_a_span_counts_once(identity):
    top = span("claude_code.interaction", 0, 30, SESSION)
    request = span("claude_code.llm_request", 1, 9, SESSION | BARE | identity, parent=top)
    call = span("claude_code.tool", 11, 19, SESSION | {"tool_name": "Bash"}, parent=top)
    run = the_run(top, request, call, *claude_logs(**identity))
    assert (outline(run), run.input_tokens, run.cost_usd) == (["llm", "tool Bash"], 1005, 0.25)
    assert (run.task, run.tool_calls[0].arguments) == ("Fix the test.", {"command": "ls"})


def test_a_logged_request_whose_span_never_came_still_counts():
    top = span("claude_code.interaction", 0, 30, SESSION)
    request = span("claude_code.llm_request", 1, 4, SESSION | BARE | {"request_id": "req_0"}, parent=top)
    assert the_run(top, request, *claude_logs(request_id="req_1")).llm_calls == 2
