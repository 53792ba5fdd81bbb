from tests.runs.assemble.spans import agent, assistant, chat, outline, result, span, the_run, tool, user

SEARCH, BOOK = ("c1", "search", {"q": "x"}), ("c2", "book", {"seat": 4})


def calls(run):
    return [(call.name, call.arguments) for call in run.tool_calls]


def test_a_call_with_no_span_is_taken_from_the_output_and_not_again_from_the_history():
    top = agent()
    history = [user("Go."), assistant(SEARCH, BOOK), result("c1", "found"), result("c2", "booked")]
    run = the_run(
        top,
        chat(0, 1, asks=[SEARCH, BOOK], parent=top),
        tool("book", 2, 3, {"seat": 4}, call_id="c2", parent=top),
        chat(4, 5, sent=history, parent=top),
    )
    assert calls(run) == [("search", {"q": "x"}), ("book", {"seat": 4})]
    assert [(call.output, call.duration_ms) for call in run.tool_calls] == [("found", None), ("booked", 1)]


def test_calls_with_one_id_in_every_response_are_all_counted_once():
    top, records = agent(), []
    for n in range(3):
        records.append(chat(10 * n, 10 * n + 1, asks=[("call_0", "search", {"q": n})], parent=top))
        if n != 1:
            records.append(tool("search", 10 * n + 2, 10 * n + 3, call_id="call_0", parent=top))
    run = the_run(top, *records)
    assert [(call.arguments["q"], call.span_id is None) for call in run.tool_calls] == [
        (0, False),
        (1, True),
        (2, False),
    ]


def test_a_span_under_another_name_and_id_is_still_its_call():
    top = agent()
    asked = chat(0, 1, asks=[("c1", "search_the_web", {"q": "x"})], parent=top)
    assert calls(the_run(top, asked, tool("Search the web", 2, 3, call_id="own", parent=top))) == [
        ("search_the_web", {"q": "x"})
    ]


def test_a_choice_that_was_not_taken_makes_no_call():
    choices = [assistant(call) | {"finish_reason": "tool_call"} for call in (SEARCH, BOOK)]
    assert calls(the_run(chat(0, 1, {"gen_ai.output.messages": choices}))) == [("search", {"q": "x"})]


def test_an_mcp_call_counts_once_for_the_framework_the_client_and_the_server():
    mcp = {"mcp.method.name": "tools/call"}
    outer = tool("files_read", 0, 9, {"path": "a"})
    client = span("tools/call read", 1, 8, mcp, parent=outer, scope="client")
    server = span("tools/call read", 2, 7, mcp | {"error.type": "tool_error"}, parent=client, scope="server")
    (call,) = the_run(outer, client, server).steps
    assert (call.name, call.arguments, call.error) == ("files_read", {"path": "a"}, "tool_error")


def test_a_tool_that_calls_itself_with_other_arguments_is_two_calls():
    outer = tool("walk", 0, 9, {"path": "a"})
    assert outline(the_run(outer, tool("walk", 1, 2, {"path": "a/b"}, parent=outer))) == [
        "tool walk",
        "  tool walk",
    ]


def test_arguments_that_were_cut_short_are_unknown_unless_the_request_has_them():
    top = agent()
    cut = tool("search", 2, 3, '{"q": "x', call_id="c1", parent=top)
    alone = the_run(top, cut)
    assert (calls(alone), alone.incomplete) == ([("search", None)], ("content was cut short",))
    assert calls(the_run(top, chat(0, 1, asks=[SEARCH], parent=top), cut)) == [("search", {"q": "x"})]


def parallels(*records):
    return [call.parallel for call in the_run(*records).tool_calls]


def test_calls_of_one_response_are_parallel_and_in_the_models_order_however_they_ran():
    top = agent()
    ran = [tool("book", 2, 3, call_id="c2", parent=top), tool("search", 5, 6, call_id="c1", parent=top)]
    run = the_run(top, chat(0, 1, asks=[SEARCH, BOOK], parent=top), *ran)
    assert [(call.name, call.parallel) for call in run.tool_calls] == [("search", 0), ("book", 0)]


def test_without_messages_the_calls_after_a_stop_for_tools_are_parallel():
    top = agent()
    asked = chat(0, 1, {"gen_ai.response.finish_reasons": ["tool_calls"]}, parent=top)
    ran = [tool("a", 2, 3, call_id="1", parent=top), tool("b", 5, 6, call_id="2", parent=top)]
    assert parallels(top, asked, *ran) == [0, 0]


def test_calls_that_overlap_are_parallel():
    top = agent()
    assert parallels(
        top, tool("a", 0, 9, parent=top), tool("b", 1, 5, parent=top), tool("c", 9, 12, parent=top)
    ) == [0, 0, None]


def test_tied_timestamps_make_nothing_parallel_and_reorder_nothing():
    top = agent()
    history = [user("Go."), assistant(SEARCH), result("c1", "found")]
    run = the_run(
        tool("book", 5, 5.4, call_id="c2", parent=top),
        chat(5, 5.3, sent=history, asks=[BOOK], parent=top),
        tool("search", 5, 5.2, call_id="c1", parent=top),
        chat(5, 5.9, sent="Go.", asks=[SEARCH], parent=top),
        top,
    )
    assert outline(run) == ["llm", "tool search", "llm", "tool book"]
    assert {step.parallel for step in run.steps} == {None}


def test_a_call_that_waits_for_approval_over_two_turns_is_one_call():
    session = {"gen_ai.conversation.id": "s"}
    first, second = agent(attributes=session), agent(start=2000, end=3000, attributes=session, trace=2)
    paused = tool("book", 2, 3, call_id="c2", parent=first, status_code=2, status_message="ApprovalRequired")
    resumed = tool(
        "book", 2001, 2005, None, {"gen_ai.tool.call.result": "booked"}, call_id="c2", parent=second
    )
    run = the_run(
        first, chat(0, 1, asks=[BOOK], parent=first), paused, second, resumed, chat(2006, 2007, parent=second)
    )
    assert [(call.arguments, call.output, call.is_error) for call in run.tool_calls] == [
        ({"seat": 4}, "booked", False)
    ]


def test_retrievals_are_steps_and_embeddings_are_not_requests():
    top = agent()
    query = {
        "gen_ai.operation.name": "retrieval",
        "gen_ai.data_source.id": "kb",
        "gen_ai.retrieval.query.text": "x",
    }
    retrieval = span("retrieval kb", 0, 5, query, parent=top)
    run = the_run(top, retrieval, chat(1, 2, {"gen_ai.operation.name": "embeddings"}, parent=retrieval))
    assert (outline(run), run.steps[0].arguments, run.input_tokens) == (["retrieval kb"], "x", None)


def test_layers_of_spans_for_one_agent_are_one_agent_and_another_name_is_a_subagent():
    top = agent()
    again = agent(start=1, end=900, parent=top)
    helper = agent("helper", 2, 9, parent=again)
    inner = agent("helper", 3, 8, parent=helper)
    run = the_run(top, again, helper, inner, chat(4, 5, parent=inner))
    assert (run.agent, outline(run)) == ("support", ["agent helper", "  llm"])


def test_an_agent_with_no_name_is_named_after_the_tool_that_called_it():
    top = agent()
    call = tool("research", 1, 9, parent=top)
    unnamed = span("invoke_agent", 2, 8, {"gen_ai.operation.name": "invoke_agent"}, parent=call)
    assert outline(the_run(top, call, unnamed, chat(3, 4, parent=unnamed))) == [
        "tool research",
        "  agent research",
        "    llm",
    ]


def test_a_subagent_called_twice_is_two_steps():
    top = agent()
    assert (
        outline(the_run(top, agent("helper", 1, 2, parent=top), agent("helper", 3, 4, parent=top)))
        == ["agent helper"] * 2
    )


def test_an_agent_that_a_plain_loop_calls_is_a_subagent_and_its_conversation_is_not_the_runs():
    root, asked = span("main", 0, 99), ("c1", "ask", {})
    helper = agent("helper", 2, 8, {"gen_ai.conversation.id": "fixed"}, parent=root)
    answered = chat(9, 10, sent=[user("Go."), assistant(asked), result("c1", "done")], parent=root)
    run = the_run(root, chat(0, 1, asks=[asked], parent=root), helper, chat(3, 4, parent=helper), answered)
    assert (run.run_id, outline(run)) == (
        root.trace_id,
        ["llm", "tool ask", "  agent helper", "    llm", "llm"],
    )


def test_agents_known_only_from_their_requests_take_turns():
    root = span("graph", 0, 99)
    requests = [chat(n, n + 0.5, {"gen_ai.agent.name": name}, parent=root) for n, name in enumerate("abbab")]
    assert outline(the_run(root, *requests)) == [
        "llm",
        "agent b",
        "  llm",
        "  llm",
        "llm",
        "agent b",
        "  llm",
    ]


def test_a_retried_call_is_two_calls_one_after_the_other():
    top = agent()
    tries = [tool("search", start, start + 1, call_id="c1", parent=top) for start in (2, 4)]
    assert parallels(top, chat(0, 1, asks=[SEARCH], parent=top), *tries) == [None, None]


def test_a_call_whose_span_lost_its_context_is_no_run_of_its_own():
    top = agent()
    stray = tool("search", 2, 5, {"q": "x"}, trace=2, status_code=2, status_message="Timeout")
    (call,) = the_run(top, chat(0, 1, asks=[SEARCH], parent=top), stray).tool_calls
    assert (call.duration_ms, call.error) == (3, "Timeout")
