import json

import pytest

from agentdiff.model.run import UNPLACED_USAGE
from agentdiff_collector.records import Event
from tests.runs.assemble.spans import agent, chat, outline, span, the_run, tool


def answered(response, attributes=None):
    own = {"openinference.span.kind": "LLM", "output.value": json.dumps(response)}
    return the_run(span("request", 0, 1, own | (attributes or {}))).steps[0]


@pytest.mark.parametrize(
    "usage",
    [
        {"prompt_tokens": 100, "completion_tokens": 30, "prompt_tokens_details": {"cached_tokens": 40}},
        {"input_tokens": 100, "output_tokens": 30, "input_tokens_details": {"cached_tokens": 40}},
        {"input_tokens": 60, "output_tokens": 30, "cache_read_input_tokens": 40},
        {"prompt_tokens": 100, "completion_tokens": 30, "cache_read_input_tokens": 40},
        {"prompt_tokens": 100, "completion_tokens": 30, "prompt_cache_hit_tokens": 40},
        {"inputTokens": 60, "outputTokens": 30, "cacheReadInputTokens": 40, "totalTokens": 130},
        {"input_tokens": 100, "output_tokens": 30, "input_token_details": {"cache_read": 40}},
        {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 130, "cached_tokens": 40},
        {
            "promptTokenCount": 70,
            "toolUsePromptTokenCount": 30,
            "cachedContentTokenCount": 40,
            "candidatesTokenCount": 20,
            "thoughtsTokenCount": 10,
        },
    ],
)
def test_every_providers_spelling_gives_the_same_counts(usage):
    step = answered({"usage": usage})
    assert (step.input_tokens, step.cache_read_tokens, step.output_tokens) == (100, 40, 30)


def test_the_response_completes_an_instrumentor_that_left_the_cache_out():
    usage = {"input_tokens": 600, "output_tokens": 30, "cache_read_input_tokens": 40}
    assert answered({"usage": usage}, {"llm.token_count.prompt": 600}).input_tokens == 640
    assert answered({"usage": usage}, {"llm.token_count.prompt": 640}).input_tokens == 640


def test_a_reported_cost_of_zero_is_kept():
    usage = {"prompt_tokens": 100, "completion_tokens": 30, "cost": 0}
    assert answered({"model": "gpt-4o", "usage": usage}).cost_usd == 0


def test_counts_with_a_rate_of_their_own_are_kept():
    anthropic = {"input_tokens": 5, "cache_creation": {"ephemeral_1h_input_tokens": 9}}
    gemini = {"promptTokenCount": 9, "promptTokensDetails": [{"modality": "AUDIO", "tokenCount": 7}]}
    assert answered({"usage": anthropic}).usage_details == (("cache_write_1h_tokens", 9),)
    assert answered({"usageMetadata": gemini}).usage_details == (("input_audio_tokens", 7),)
    audio = the_run(chat(0, 1, {"gen_ai.usage.audio.output_tokens": 4})).steps[0]
    assert (audio.output_tokens, audio.usage_details) == (10, (("output_audio_tokens", 4),))


@pytest.mark.parametrize(
    "usage",
    [
        {"input": 60, "input_cached_tokens": 40, "output": 20, "output_reasoning_tokens": 10},
        {"input": 100, "input_cached_tokens": 40, "output": 30, "output_reasoning_tokens": 10, "total": 130},
    ],
)
def test_langfuses_counts_are_added_up_unless_the_total_says_that_they_overlap(usage):
    own = {"langfuse.observation.type": "generation", "langfuse.observation.usage_details": json.dumps(usage)}
    run = the_run(span("answer", 0, 1, own))
    assert (run.input_tokens, run.output_tokens) == (100, 30)


def test_usage_on_a_span_that_is_no_known_request_is_noted_unless_it_repeats_one():
    root = agent()
    unknown = span("ask", 10, 20, {"acme.usage.output_tokens": 9}, parent=root)
    assert the_run(root, unknown).incomplete == (UNPLACED_USAGE,)
    assert the_run(root, unknown, chat(11, 19, parent=unknown)).incomplete == ()


@pytest.mark.parametrize(
    ("returned", "failed"),
    [
        ('{"error": "no such order"}', True),
        ("{'success': False}", True),
        ('{"status": "error", "error_message": "quota"}', True),
        ("Error: no such order", True),
        ("An error occurred while running the tool. Please try again.", True),
        ('{"error": null, "rows": []}', False),
        ('{"payment": 7, "status": "failed"}', False),
        ("Errors: 0", False),
    ],
)
def test_a_tool_that_returns_its_error_has_failed_with_or_without_a_span(returned, failed):
    assert the_run(tool("find", 0, 1, {}, {"gen_ai.tool.call.result": returned})).steps[0].is_error is failed
    root = agent()
    told = [{"role": "tool", "tool_call_id": "c", "content": returned}]
    run = the_run(root, chat(1, 2, asks=[("c", "find", {})], parent=root), chat(3, 4, sent=told, parent=root))
    assert run.tool_calls[0].is_error is failed


def test_spring_ais_spans_give_a_request_and_a_call():
    framework = {"gen_ai.operation.name": "framework", "gen_ai.system": "spring_ai"}
    root = span("spring_ai chat_client", 0, 50, framework | {"spring.ai.kind": "chat_client"})
    advisor = span("call", 1, 49, framework | {"spring.ai.kind": "advisor"}, parent=root)
    call = {"spring.ai.kind": "tool_call", "spring.ai.tool.definition.name": "track"}
    call["spring.ai.tool.call.arguments"] = '{"order": 7}'
    run = the_run(
        root,
        advisor,
        chat(2, 9, parent=advisor),
        span("tool_call track", 10, 11, framework | call, parent=advisor),
    )
    assert (outline(run), run.tool_calls[0].arguments) == (["llm", "tool track"], {"order": 7})


def test_agnos_input_count_for_claude_gains_the_cache():
    counts = {"llm.token_count.prompt": 600, "llm.token_count.prompt_details.cache_read": 40}
    own = {"openinference.span.kind": "LLM", **counts}
    scope = "openinference.instrumentation.agno"
    found = [
        the_run(span("invoke", 0, 1, own | {"llm.provider": name}, scope=scope))
        for name in ("Anthropic", "OpenAI")
    ]
    assert [run.input_tokens for run in found] == [640, 600]


def test_llamaindexs_own_events_give_any_providers_usage():
    usage = {
        "response.raw.usage_metadata.prompt_token_count": 9,
        "response.raw.usage_metadata.candidates_token_count": 2,
    }
    events = [Event(name="LLMCompletionStartEvent"), Event(name="LLMCompletionEndEvent", attributes=usage)]
    run = the_run(span("GoogleGenAI.complete", 0, 1, scope="llamaindex.opentelemetry.tracer", events=events))
    assert (run.input_tokens, run.output_tokens) == (9, 2)


def test_a_crews_own_count_stands_in_for_requests_that_were_not_traced():
    result = json.dumps({"raw": "Done.", "token_usage": {"prompt_tokens": 9, "completion_tokens": 2}})
    crew = span(
        "kickoff", 0, 9, {"openinference.span.kind": "CHAIN", "crew_key": "k", "output.value": result}
    )
    assert the_run(crew).input_tokens == 9
    assert the_run(crew, chat(1, 2, parent=crew)).input_tokens == 100


@pytest.mark.parametrize("seen", ["A-7", {"context": {"order": "A-7"}, "runId": "r"}])
def test_a_bare_value_or_an_envelope_gives_way_to_the_models_arguments(seen):
    root = agent()
    asked = chat(1, 2, asks=[("c", "refund", {"order": "A-7"})], parent=root)
    run = the_run(root, asked, tool("SimpleTool", 3, 4, seen, parent=root))
    assert [(call.name, call.arguments) for call in run.tool_calls] == [("refund", {"order": "A-7"})]
