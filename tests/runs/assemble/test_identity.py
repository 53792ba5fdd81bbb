import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from tests.runs.assemble.spans import agent, assistant, chat, log, runs, span, the_run, tool, user


def test_a_trace_with_no_request_call_or_invocation_is_no_run():
    created = span(
        "create_agent a", 0, 1, {"gen_ai.operation.name": "create_agent", "gen_ai.request.model": "m"}
    )
    assert runs(created, span("GET /health", 0, 1, {"test.case.name": "t"}, trace=2)) == []


def test_a_top_span_whose_parent_never_arrives_is_a_whole_run_with_its_tags():
    top = agent(attributes={"agentdiff.ref": "abc", "agentdiff.task": "refund"}, parent_span_id="f" * 16)
    run = the_run(top, chat(0, 1, parent=top), tool("search", 2, 3, parent=top))
    assert (run.ref, run.task, len(run.steps), run.incomplete) == ("abc", "refund", 2, ())


def test_the_children_of_a_lost_root_are_one_run_with_a_note():
    lost = agent()
    run = the_run(chat(0, 1, sent="Go.", parent=lost), tool("search", 2, 3, parent=lost))
    assert (run.task, run.duration_ms, run.incomplete) == ("Go.", 3, ("a parent span is missing",))


def seeded(start, query, own=None, resource=None):
    top = agent(start=start, end=start + 9, attributes=own, resource=resource, span_id="a" * 16)
    return top, tool(
        "search", start + 1, start + 2, {"q": query}, parent=top, resource=resource, span_id="b" * 16
    )


@pytest.mark.parametrize("tag", ["agentdiff.ref", "agentdiff.run_id", "agentdiff.repeat"])
def test_processes_with_the_same_seeded_ids_stay_apart_by_their_tags(tag):
    found = runs(*seeded(0, "one", resource={tag: "one"}), *seeded(0, "two", resource={tag: "two"}))
    assert sorted(run.tool_calls[0].arguments["q"] for run in found for _ in run.steps) == ["one", "two"]
    assert len({run.key for run in found}) == 2


def test_seeded_ids_stay_apart_by_time_and_a_true_resend_counts_once():
    first, second = seeded(0, "one", {"agentdiff.ref": "a"}), seeded(50, "two", {"agentdiff.ref": "b"})
    found = runs(*first, *second, *second, *seeded(90, "three", {"agentdiff.ref": "b"}))
    assert [(run.ref, [call.arguments["q"] for call in run.steps]) for run in found] == [
        ("a", ["one"]),
        ("b", ["two"]),
        ("b", ["three"]),
    ]
    assert len({run.key for run in found}) == 3


def turn(number, text, attributes=None, resource=None):
    attributes = {"gen_ai.conversation.id": "s"} | (attributes or {})
    top = agent(
        start=number * 5000,
        end=number * 5000 + 10,
        attributes=attributes,
        trace=number + 1,
        resource=resource,
    )
    return top, chat(number * 5000 + 1, number * 5000 + 2, sent=text, says=f"Re: {text}", parent=top)


def test_the_traces_of_a_conversation_are_the_turns_of_one_run():
    run = the_run(*turn(1, "Yes."), *turn(0, "Refund it."))
    assert (run.run_id, run.task, run.output) == ("s", "Refund it.", "Re: Yes.")
    assert ([step.turn for step in run.steps], run.duration_ms, len(run.trace_ids)) == ([0, 1], 20, 2)


def test_two_invocations_in_one_trace_are_two_turns():
    root = span("main", 0, 9000)
    first, second = (agent(start=start, end=start + 9, parent=root) for start in (0, 20))
    run = the_run(root, first, second, chat(1, 2, parent=first), chat(21, 22, parent=second))
    assert [step.turn for step in run.steps] == [0, 1]


@pytest.mark.parametrize("tag", ["agentdiff.ref", "agentdiff.repeat", "agentdiff.task"])
def test_a_fixed_session_id_does_not_join_across_refs_repeats_or_tasks(tag):
    found = runs(*turn(0, "Hi", resource={tag: "1"}), *turn(1, "Hi", resource={tag: "2"}))
    assert len({run.key for run in found}) == 2


def test_a_turn_with_no_task_goes_on_with_the_task_before_it():
    assert the_run(*turn(0, "Hi", {"agentdiff.task": "greet"}), *turn(1, "Bye")).task == "greet"


@pytest.mark.parametrize("through_a_tool", [True, False])
def test_a_subagents_conversation_id_joins_nothing(through_a_tool):
    records = []
    for trace in (1, 2):
        top = agent(trace=trace)
        call = tool("helper", 1, 9, parent=top) if through_a_tool else span("step", 1, 9, parent=top)
        records += [top, call, agent("helper", 2, 8, {"gen_ai.conversation.id": "fixed"}, parent=call)]
    assert [run.run_id for run in runs(*records)] == [f"{1:032x}", f"{2:032x}"]


def test_the_outermost_tagged_span_gives_the_tags():
    root = span("POST /chat", 0, 2000)
    top = agent(
        attributes={"agentdiff.task": "outer", "agentdiff.ref": "a", "agentdiff.run_id": "r"}, parent=root
    )
    inner = agent(
        "helper", 1, 2, {"agentdiff.task": "inner", "agentdiff.ref": "b", "agentdiff.run_id": "x"}, parent=top
    )
    run = the_run(root, top, inner)
    assert (run.task, run.ref, run.run_id, run.task_source) == ("outer", "a", "r", "tag")


def test_a_task_comes_from_the_prompt_with_dates_and_ids_masked_else_from_the_agent():
    asked = "On 2026-03-04 refund A-100,\nticket 3f2a9c1e-77aa-4c0d-9e11-0123456789ab."
    assert the_run(chat(0, 1, sent=asked)).task == "On <date> refund A-100, ticket <id>."
    assert (the_run(agent()).task, the_run(agent()).task_source) == ("support", "agent")


def test_examples_before_the_question_do_not_name_the_task():
    shots = [user("2+2?"), assistant(text="4"), user("3+5?")]
    assert the_run(chat(0, 1, sent=shots)).task == "3+5?"


def test_runs_and_tasks_can_be_named_by_any_attribute():
    records = [*turn(0, "Hi", {"ticket": "7", "intent": "greet"}), *turn(1, "Hi", {"ticket": "8"})]
    assert [(run.run_id, run.task) for run in runs(*records, run_by="ticket", task_by="intent")] == [
        ("7", "greet"),
        ("8", "Hi"),
    ]
    assert [run.task for run in runs(*records, run_by="trace", task_by="agent")] == ["support"] * 2


def case(root, name, start, passed):
    attributes = {"test.case.name": name, "test.case.result.status": passed}
    top = span("case", start, start + 90, attributes, parent=root)
    judge = span("judge", start + 20, start + 80, {"agentdiff.role": "judge"}, parent=top)
    return (
        top,
        chat(start, start + 10, parent=top),
        judge,
        chat(start + 21, start + 79, tokens=(5000, 1), parent=judge),
    )


def test_a_trace_is_split_at_its_cases_and_the_judge_is_left_out():
    root = span("experiment", 0, 1000, {"agentdiff.ref": "abc"})
    found = runs(
        root, *case(root, "a", 0, "pass"), *case(root, "b", 100, "fail"), *case(root, "a", 200, "fail")
    )
    assert [(run.task, run.passed) for run in found] == [("a", True), ("b", False), ("a", False)]
    assert {(run.ref, run.input_tokens, run.duration_ms) for run in found} == {("abc", 100, 10)}
    assert len({run.key for run in found}) == 3


def test_a_task_copied_to_every_span_splits_nothing():
    root, tag = span("main", 0, 99), {"agentdiff.task": "refund"}
    assert (
        the_run(root, chat(0, 1, tag, parent=root), tool("a", 2, 3, None, tag, parent=root)).task == "refund"
    )


def test_a_pydantic_evals_case_whose_task_raised_is_a_failed_run_under_its_source_name():
    attributes = {"task_name": "t", "case_name": "a [2/3]", "logfire.experiment.source_case_name": "a"}
    run = the_run(span("case: {case_name}", 0, 1, attributes, status_code=2, status_message="Boom"))
    assert (run.task, run.passed, run.error) == ("a", False, "Boom")


def test_a_failed_tool_is_not_a_failed_run_but_a_failed_agent_is():
    top = agent()
    assert the_run(top, tool("a", 1, 2, parent=top, status_code=2)).error is None
    assert the_run(agent(attributes={"error.type": "Timeout"}, status_code=2)).error == "Timeout"


def test_the_latest_result_wins_and_overrules_the_spans():
    top = agent(attributes={"agentdiff.passed": True, "agentdiff.score.tone": 0.5})
    earlier = {
        "agentdiff.passed": True,
        "agentdiff.measure.lines_added": 3,
        "agentdiff.scorer_version.suite": "h",
    }
    later = {"agentdiff.passed": False, "agentdiff.task": "refund", "agentdiff.score.tone": 0.25}
    run = the_run(
        top, log("agentdiff.result", 3000, later, on=top), log("agentdiff.result", 2000, earlier, on=top)
    )
    assert (run.task, run.passed, run.scores) == ("refund", False, {"tone": 0.25})
    assert (run.measures, run.scorer_versions, run.duration_ms) == ({"lines_added": 3}, {"suite": "h"}, 1000)


def evaluation(name, **attributes):
    return {"gen_ai.evaluation.name": name} | {
        f"gen_ai.evaluation.score.{k}": v for k, v in attributes.items()
    }


def test_only_a_plain_label_makes_an_evaluation_a_pass_or_a_fail():
    top = agent()
    scored = log("gen_ai.evaluation.result", 1, evaluation("toxicity", value=0.0, label="none"), on=top)
    failed = log("gen_ai.evaluation.result", 2, evaluation("correct", label="fail"), on=top)
    assert (the_run(top, scored).passed, the_run(top, scored).scores) == (None, {"toxicity": 0})
    assert the_run(top, scored, failed).passed is False


def test_an_evaluator_that_failed_says_nothing_of_the_agent():
    top = agent()
    broken = evaluation("correct", label="fail", value=0) | {"error.type": "timeout"}
    run = the_run(top, log("gen_ai.evaluation.result", 1, broken, on=top))
    assert (run.passed, run.scores, run.error) == (None, {}, None)


@pytest.mark.parametrize("on", [None, span("evaluate", 5, 6, trace=9)])
def test_an_evaluation_finds_its_run_by_the_response_id(on):
    said = log(
        "gen_ai.evaluation.result",
        5,
        evaluation("correct", label="pass") | {"gen_ai.response.id": "r2"},
        on=on,
    )
    requests = [chat(n, n + 1, {"gen_ai.response.id": f"r{n}"}, trace=n) for n in (1, 2)]
    assert [run.passed for run in runs(*requests, said)] == [None, True]


def test_a_trace_thousands_of_spans_deep_is_assembled():
    spans = [agent()]
    for depth in range(3000):
        spans.append(span("step", depth / 10, 999, parent=spans[-1]))
    assert the_run(*spans, chat(500, 501, parent=spans[-1])).llm_calls == 1


SHAPES = st.tuples(
    st.sampled_from(["agent", "helper", "chat", "tool", "span"]),
    st.integers(0, 7),
    st.integers(0, 7),
    st.integers(0, 9),
    st.integers(-1, 9),
    st.sampled_from("ab"),
    st.sampled_from([{}, {}, {"agentdiff.task": "t"}, {"session.id": "s"}, {"gen_ai.agent.name": "x"}]),
)


@given(st.lists(SHAPES, max_size=12), st.randoms(use_true_random=False))
def test_any_tangle_of_ids_and_times_gives_the_same_well_formed_runs_in_any_order(shapes, chance):
    records = []
    for n, (kind, own, parent, start, length, scope, tags) in enumerate(shapes):
        start += n / 100
        made = {
            "agent": agent("support", start, start + length),
            "helper": agent("helper", start, start + length),
            "chat": chat(start, start + length, asks=[(f"c{own}", "helper", {})]),
            "tool": tool("helper", start, start + length, call_id=f"c{parent}"),
            "span": span("step", start, start + length),
        }[kind]
        made.origin.scope_name = scope
        ids = {"span_id": f"{own + 1:016x}", "parent_span_id": f"{parent:016x}" if parent else None}
        records.append(replace(made, attributes=made.attributes | tags, **ids))
    found = runs(*records)
    chance.shuffle(records)
    assert runs(*records) == found
    assert len({run.key for run in found}) == len(found)
    for run in found:
        assert all(step.parent is None or step.parent < index for index, step in enumerate(run.steps))
