import json

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentdiff_collector.normalize import Facts, Usage, facts_of
from agentdiff_collector.records import Event
from tests.runs.assemble.spans import chat, log, records_in, span, tool
from tests.support.recipes import CAPTURES


def facts(attributes, name="span", **fields):
    return facts_of(span(name, 0, 1, attributes, **fields))


def usage(**counts):
    attributes = {f"gen_ai.usage.{key.replace('__', '.')}": value for key, value in counts.items()}
    return facts_of(chat(0, 1, attributes, tokens=None)).usage


@pytest.mark.parametrize("sent", [25, "25", 25.0, "25.0"])
def test_a_count_is_read_whatever_its_type(sent):
    assert usage(input_tokens=sent) == Usage(input=25)


@pytest.mark.parametrize(
    "sent", [None, float("nan"), "NaN", -1, True, [25], 1e30, "[Scrubbed due to 'token']"]
)
def test_what_is_no_count_is_unknown(sent):
    assert usage(input_tokens=sent, output_tokens=3) == Usage(output=3)


def test_a_count_sent_as_a_string_or_a_null_in_otlp_json_survives(tmp_path):
    values = {
        "operation.name": {"stringValue": "chat"},
        "usage.input_tokens": {"intValue": "25"},
        "usage.output_tokens": {"doubleValue": None},
    }
    attributes = [{"key": f"gen_ai.{key}", "value": value} for key, value in values.items()]
    sent = {"traceId": "1" * 32, "spanId": "1" * 16, "attributes": attributes}
    (tmp_path / "a.json").write_text(json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [sent]}]}]}))
    assert [facts_of(record).usage for record in records_in(tmp_path / "a.json")] == [Usage(input=25)]


@pytest.mark.parametrize("reported", [130_213, 5])
def test_input_includes_the_cache_whether_or_not_the_instrumentor_counted_it(reported):
    found = usage(input_tokens=reported, cache_read_tokens=128_955, cache_write_tokens=1253)
    assert found == Usage(input=130_213, cache_read=128_955, cache_write=1253)


def test_a_total_shows_that_the_cache_or_reasoning_was_counted_apart():
    assert (
        usage(input_tokens=900, output_tokens=10, cache_read__input_tokens=100, total_tokens=1010).input
        == 1000
    )
    assert (
        usage(input_tokens=900, output_tokens=10, cache_read__input_tokens=100, total_tokens=910).input == 900
    )
    assert usage(input_tokens=9, output_tokens=50, reasoning__output_tokens=20, total_tokens=79).output == 70


def test_older_names_are_read():
    found = usage(prompt_tokens=9, completion_tokens=2, cache_creation__input_tokens=4)
    assert found == Usage(input=9, output=2, cache_write=4)


def test_claude_codes_three_input_counts_are_added():
    bare = {"input_tokens": 3000, "output_tokens": 7, "cache_read_tokens": 200, "cache_creation_tokens": 10}
    found = facts(bare, "claude_code.llm_request")
    assert (found.kind, found.usage.input, found.usage.output) == ("llm", 3210, 7)


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("ai.generateText.doGenerate", {"ai.usage.promptTokens": 9, "ai.usage.completionTokens": 2}),
        ("ai.streamText.doStream", {"ai.usage.inputTokens": 9, "ai.usage.outputTokens": 2}),
    ],
)
def test_both_of_the_ai_sdks_spellings_are_read_and_an_absent_cache_is_unknown(name, counts):
    assert facts(counts, name).usage == Usage(input=9, output=2)


@pytest.mark.parametrize(
    ("declared", "kind"),
    [
        ({"traceloop.span.kind": "agent"}, "agent"),
        ({"traceloop.span.kind": "workflow"}, "chain"),
        ({"openinference.span.kind": "AGENT"}, "agent"),
        ({"gen_ai.operation.name": "invoke_agent"}, "agent"),
        ({"gen_ai.operation.name": "fetch_response"}, None),
        ({"gen_ai.operation.name": "something_new"}, None),
        ({}, "llm"),
    ],
)
def test_the_declared_kind_wins_over_a_models_name(declared, kind):
    assert facts({"gen_ai.system": "crewai", "gen_ai.request.model": "gpt-4o"} | declared).kind == kind


ARGUMENTS = {"q": "it's", "all": True}


@pytest.mark.parametrize(
    "sent", [json.dumps(ARGUMENTS), json.dumps(json.dumps(ARGUMENTS)), repr(ARGUMENTS), ARGUMENTS]
)
def test_arguments_are_the_same_however_they_are_encoded(sent):
    assert facts_of(tool("search", 0, 1, None, {"gen_ai.tool.call.arguments": sent})).arguments == ARGUMENTS


def test_mlflow_can_quote_every_value():
    sent = {"mlflow.spanType": "TOOL", "mlflow.spanInputs": ARGUMENTS, "agentdiff.task": "refund"}
    found = facts({key: json.dumps(value) for key, value in sent.items()}, "search")
    assert (found.kind, found.name, found.arguments, found.task) == ("tool", "search", ARGUMENTS, "refund")


def test_messages_that_were_cut_short_are_unknown_and_not_empty():
    found = facts_of(chat(0, 1, {"gen_ai.input.messages": '[{"role": "user", "parts": [{"type": "te'}))
    assert (found.kind, found.prompt, found.history, found.gaps) == (
        "llm",
        None,
        None,
        ("content was cut short",),
    )


def test_a_prompt_that_only_begins_like_json_is_a_prompt():
    assert facts_of(chat(0, 1, sent='{"order": 7} is what I mean')).prompt == '{"order": 7} is what I mean'


def test_a_scrubbed_value_is_unknown_and_its_marker_is_not_kept():
    marker = "[Scrubbed due to 'sk-secret']"
    assert facts_of(tool("login", 0, 1, marker)).arguments is None
    inside = facts_of(tool("login", 0, 1, {"user": "a", "key": marker}, {"gen_ai.tool.call.result": marker}))
    assert (inside.arguments, inside.output) == ({"user": "a", "key": "[scrubbed]"}, None)
    assert facts_of(chat(0, 1, sent=marker)).prompt is None


def test_half_an_emoji_in_the_arguments_loses_nothing_else():
    found = facts_of(tool("say", 0, 1, '{"text": "hi \\ud83d", "loud": true}'))
    assert (found.arguments["loud"], found.arguments["text"][:3]) == (True, "hi ")
    assert msgspec.json.encode(found)


@pytest.mark.parametrize("pause", ["GraphInterrupt", "ParentCommand", "CallDeferred", "ApprovalRequired"])
def test_a_pause_or_a_handoff_is_no_error(pause):
    raised = Event(name="exception", attributes={"exception.type": f"some.module.{pause}"})
    for how in (
        {"events": [raised]},
        {"status_message": f"{pause}: wait"},
        {"attributes": {"error.type": pause}},
    ):
        assert facts_of(tool("pay", 0, 1, status_code=2, **how)).error is None
    assert facts_of(tool("pay", 0, 1, status_code=2, status_message=f"no {pause} came")).error


@pytest.mark.parametrize(
    "call",
    [
        tool("anything", 0, 1, None, {"gen_ai.skill.name": "pdf"}),
        tool("eve:load-skill", 0, 1, {"skill": "pdf"}),
        tool("load_skill", 0, 1, {"name": "pdf"}),
        tool("read_file", 0, 1, {"path": "/skills/pdf/SKILL.md"}),
    ],
)
def test_a_skill_is_known_however_it_is_loaded(call):
    assert facts_of(call).skill == "pdf"


@pytest.mark.parametrize(
    "message",
    [
        {
            "role": "assistant",
            "tool_calls": [{"id": "c", "function": {"name": "f", "arguments": '{"a": 1}'}}],
        },
        {"type": "function_call", "id": "fc", "call_id": "c", "name": "f", "arguments": '{"a": 1}'},
        {"role": "assistant", "content": [{"type": "tool_use", "id": "c", "name": "f", "input": {"a": 1}}]},
        {"role": "assistant", "content": [{"toolUse": {"toolUseId": "c", "name": "f", "input": {"a": 1}}}]},
        {"role": "model", "parts": [{"functionCall": {"id": "c", "name": "f", "args": {"a": 1}}}]},
        {"type": "ai", "data": {"content": "", "tool_calls": [{"id": "c", "name": "f", "args": {"a": 1}}]}},
    ],
)
def test_a_call_is_found_in_any_providers_message(message):
    (call,) = facts_of(chat(0, 1, {"gen_ai.output.messages": json.dumps([message])})).calls
    assert (call.id, call.name, call.arguments) == ("c", "f", {"a": 1})


def test_messages_flattened_into_attributes_are_read():
    flat = {
        "prompt.0.role": "system",
        "prompt.0.content": "Be brief.",
        "prompt.1.role": "user",
        "prompt.1.content": "Go.",
    }
    flat |= {
        "completion.0.role": "assistant",
        "completion.0.tool_calls.0.name": "f",
        "completion.0.tool_calls.0.arguments": "{}",
    }
    found = facts({f"gen_ai.{key}": value for key, value in flat.items()} | {"llm.request.type": "chat"})
    assert (found.system_prompt, found.prompt, found.calls[0].name, found.calls[0].arguments) == (
        "Be brief.",
        "Go.",
        "f",
        {},
    )


def test_a_tool_definitions_digest_changes_with_its_meaning_only():
    def digests(definition):
        return facts_of(chat(0, 1, {"gen_ai.tool.definitions": json.dumps([definition])})).tool_definitions

    plain = {"name": "f", "description": "Does.", "parameters": {"type": "object", "required": []}}
    reordered = plain | {"parameters": {"required": [], "type": "object"}}
    assert digests(plain) == digests({"type": "function", "function": reordered})
    assert digests(plain) != digests(plain | {"description": "Undoes."})


def test_a_span_that_only_looks_like_genai_is_of_an_unknown_dialect():
    assert facts({"acme.llm.model": "m", "acme.prompt_tokens": 3}).dialect == "unknown"
    assert facts({"http.request.method": "GET"}) == Facts()


SAMPLES = [
    record for path in sorted(CAPTURES.rglob("*.gz")) for record in records_in(path)[:12] if record.attributes
]
WORDS = st.sampled_from(
    ["role", "parts", "content", "type", "name", "user", "tool_call", "tool_calls", "0", "lc"]
)
VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**63 - 1)
    | st.floats()
    | st.text()
    | st.binary()
    | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3) | inner.map(repr),
    max_leaves=6,
)


@settings(max_examples=300)
@given(st.integers(0, len(SAMPLES) - 1), st.integers(0, 999), VALUES)
def test_any_value_in_any_attribute_gives_facts_that_can_be_stored(sample, key, value):
    record = SAMPLES[sample]
    keys = list(record.attributes)
    found = facts_of(
        msgspec.structs.replace(record, attributes=record.attributes | {keys[key % len(keys)]: value})
    )
    assert msgspec.json.decode(msgspec.json.encode(found), type=Facts) == found


@pytest.mark.parametrize(
    "body", ["[" * 100_000, "{'a': " * 5000 + "1" + "}" * 5000, '{"a":' * 500 + "1" + "}" * 500]
)
def test_deep_nesting_is_survived(body):
    for record in (tool("f", 0, 1, body), log("gen_ai.choice", 0, body=body)):
        assert msgspec.json.decode(msgspec.json.encode(facts_of(record)), type=Facts).kind


def test_a_wrapped_functions_arguments_are_taken_out_of_their_envelope():
    envelope = {"args": [], "sanitize_inputs_outputs": False, "kwargs": ARGUMENTS}
    assert (
        facts({"openinference.span.kind": "TOOL", "input.value": json.dumps(envelope)}).arguments == ARGUMENTS
    )


def test_messages_alone_do_not_make_a_span_a_request():
    found = facts(
        {"gen_ai.input.messages": '[{"role": "user", "content": "Hi"}]', "gen_ai.output.messages": "[]"}
    )
    assert (found.kind, found.prompt) == ("chain", "Hi")


@pytest.mark.parametrize("reported", [900, 1010])
def test_the_ai_sdks_input_for_anthropic_includes_the_cache_in_every_version(reported):
    metadata = {"anthropic": {"usage": {"input_tokens": 900}, "cacheCreationInputTokens": 10}}
    attributes = {
        "ai.model.provider": "anthropic.messages",
        "ai.response.providerMetadata": json.dumps(metadata),
    }
    attributes |= {"ai.usage.inputTokens": reported, "ai.usage.cachedInputTokens": 100}
    assert facts(attributes, "ai.generateText.doGenerate").usage.input == 1010


def test_a_marker_that_was_cut_short_is_not_kept_either():
    assert facts_of(tool("f", 0, 1, {"key": "a [Scrubbed due to 'sk-sec"})).arguments == {
        "key": "a [scrubbed]"
    }
