import json
import random
from itertools import count

import msgspec
import pytest
from hypothesis import given, settings, strategies

from agentdiff.capture.proxy.apis import api_at
from agentdiff.capture.proxy.calls import Call
from agentdiff.capture.proxy.conversations import conversations_of
from agentdiff.capture.proxy.replay.recording import entry_of
from agentdiff.capture.proxy.spans import spans_of, traces_of
from agentdiff.runs.scan import runs_from_records
from agentdiff_collector.rows import table_of

CLOCK = count(10**18, 10**7)
FIRST = {"role": "user", "content": "Where is my order?"}


def call_of(request, response, path="/chat/completions"):
    call = Call(api=api_at(path), provider="openai", path=path, start_ns=next(CLOCK), status=200)
    call.read_request(request if isinstance(request, str) else json.dumps(request))
    call.answered_ns = call.end_ns = next(CLOCK)
    call.read_response(response if isinstance(response, str) else json.dumps(response))
    return call


def chat(messages, reply):
    return call_of({"model": "m", "messages": messages}, {"choices": [{"message": reply}]})


def asks(call_id):
    return {
        "role": "assistant",
        "tool_calls": [{"id": call_id, "function": {"name": "look", "arguments": "{}"}}],
    }


def says(text, role="assistant"):
    return {"role": role, "content": text}


def spans(*calls):
    return [span for trace in traces_of(calls, []) for span in spans_of(trace, {})]


def lengths(*calls):
    return [len(conversation) for conversation in conversations_of(calls)]


@given(strategies.integers(), strategies.sampled_from(["unique", "fixed", "none"]), strategies.booleans())
def test_interleaved_conversations_with_one_first_message_stay_apart(seed, ids, is_trimmed):
    draw = random.Random(seed)
    histories, calls = {name: [FIRST] for name in range(draw.randint(2, 5))}, {}
    for name in draw.sample(list(histories) * 4, 4 * len(histories)):
        history = histories[name]
        call_id = {"unique": f"call_{name}_{len(history)}", "fixed": "call_0", "none": None}[ids]
        sent = [FIRST, *history[1:][-4:]] if is_trimmed else history
        calls[chat(sent, asks(call_id))] = name
        history += [
            asks(call_id),
            {"role": "tool", "tool_call_id": call_id, "content": f"{name} {len(history)}"},
        ]
    # Without ids, nothing tells the first requests apart, and so any pairing of them is right.
    found = [
        [calls[each.call] for each in c][0 if ids == "unique" else 1 :] for c in conversations_of(list(calls))
    ]
    assert sorted(found) == [[name] * (4 if ids == "unique" else 3) for name in histories]


def test_a_later_turn_continues_even_with_another_system_prompt_or_a_reworded_answer():
    first = chat([says("Triage.", "system"), FIRST], says("Which order?"))
    second = chat(
        [says("Billing.", "system"), FIRST, says("Which order? "), says("A-1", "user")], says("Sent.")
    )
    history = [
        FIRST,
        says("Which order? "),
        says("A-1", "user"),
        says("Thought: Sent."),
        says("Thanks", "user"),
    ]
    third = chat([says("Billing.", "system"), *history], says("Welcome."))
    [run] = runs_from_records(spans(first, second, third), prices={})
    assert [step.turn for step in run.steps] == [0, 1, 2]


def test_an_example_that_matches_another_conversations_answer_does_not_join_them():
    other = chat([says("Great film", "user")], says("positive"))
    with_example = chat([says("Loved it", "user"), says("positive"), says("Dull", "user")], says("negative"))
    assert lengths(other, with_example, chat([says("Great film", "user")], says("positive"))) == [1, 1, 1]


def test_parameters_and_every_class_of_token_are_recorded_but_no_credential_of_a_remote_tool():
    request = {
        "model": "claude-sonnet-4-5",
        "max_tokens": 9,
        "temperature": 0.2,
        "metadata": {"user_id": "private"},
    }
    request |= {"messages": [FIRST], "mcp_servers": [{"authorization_token": "private"}]}
    request |= {"tools": [{"type": "mcp", "server_label": "shop", "headers": {"key": "private"}}]}
    usage = {"input_tokens": 10, "cache_read_input_tokens": 200, "cache_creation_input_tokens": 3000}
    usage |= {"output_tokens": 4, "cache_creation": {"ephemeral_1h_input_tokens": 3000}}
    made = spans(
        call_of(request, {"content": [{"type": "text", "text": "Here"}], "usage": usage}, "/v1/messages")
    )
    step = runs_from_records(made, prices={})[0].steps[0]
    assert (step.input_tokens, step.cache_read_tokens, step.cache_write_tokens) == (3210, 200, 3000)
    assert step.usage_details == (("cache_write_1h_tokens", 3000),) and "private" not in repr(made)
    assert (
        made[1].attributes.items()
        >= {"gen_ai.request.max_tokens": 9, "gen_ai.request.temperature": 0.2}.items()
    )


@pytest.mark.parametrize(
    ("path", "event"),
    [
        ("/v1/messages", {"type": "error", "error": {"type": "overloaded_error", "message": "Busy"}}),
        (
            "/responses",
            {"type": "response.failed", "response": {"error": {"code": "server", "message": "Busy"}}},
        ),
        ("/chat/completions", {"error": {"message": "Busy"}}),
        ("/models/m:streamGenerateContent", {"error": {"code": 503, "message": "Busy"}}),
    ],
)
def test_an_error_inside_a_stream_is_an_error(path, event):
    assert call_of({}, f": ping\r\n\r\ndata: {json.dumps(event)}\r\n\r\n", path).error[1] == "Busy"


KEYS = "role content parts type text id name model messages input contents tools choices message tool_calls"
KEYS += " function output candidates usage error delta functionCall call_id system previous_response_id"
ANY_JSON = strategies.recursive(
    strategies.sampled_from(
        [None, True, 3, "", "user", "assistant", "tool", "tool_use", "function_call", "\ud83d"]
    ),
    lambda inner: (
        strategies.lists(inner, max_size=2)
        | strategies.dictionaries(strategies.sampled_from(KEYS.split()), inner, max_size=5)
    ),
    max_leaves=15,
)


@settings(max_examples=300)
@given(
    ANY_JSON,
    ANY_JSON,
    strategies.sampled_from(["/chat/completions", "/responses", "/messages", "/m:generateContent"]),
)
def test_a_body_of_any_shape_still_counts_as_one_request(message, answer, path):

    request = {"model": answer, "tools": [answer], "system": message, "seed": message}
    request |= {key: [message, answer] for key in ("messages", "input", "contents")}
    response = {"id": message, "model": message, "usage": answer, "content": [answer], "output": [answer]}
    response |= {"choices": [{"message": answer}], "candidates": [{"content": answer}]}
    calls = [call_of(request, response, path), call_of(message, answer, path)]
    made = spans(*calls)
    assert sum(run.llm_calls for run in runs_from_records(made, prices={})) == 2 and len(
        table_of(made)
    ) == len(made)
    assert all(msgspec.json.encode(entry_of(call, None, "/w")) for call in calls)


def test_a_server_that_gives_every_response_one_id_still_has_each_request_counted():
    def call(messages, reply):
        usage = {"prompt_tokens": 5, "completion_tokens": 1}
        return call_of(
            {"model": "m", "messages": messages}, {"id": "1", "choices": [{"message": reply}], "usage": usage}
        )

    calls = []
    for _ in range(2):
        history = [FIRST]
        for reply in (asks("call_1"), asks("call_1"), says("Here.")):
            calls.append(call(history, reply))
            history += [reply, {"role": "tool", "tool_call_id": "call_1", "content": f"{len(history)}"}]
    runs = runs_from_records(spans(*calls), prices={})
    assert [(run.input_tokens, [each.output for each in run.tool_calls]) for run in runs] == [
        (15, ["1", "3"])
    ] * 2
