import json

from agentdiff.app.web.waterfall import conversations, waterfall
from agentdiff.model.run import Run
from agentdiff_collector.records import Log, Origin, Span


def span(name, parent, start, end):
    ids = {"trace_id": "t", "span_id": name, "parent_span_id": parent}
    return Span(origin=Origin(), name=name, start_ns=start, end_ns=end, **ids)


def test_every_span_has_a_bar_under_its_parent_even_in_a_cycle_or_as_an_orphan():
    spans = [span("root", None, 100, 200), span("orphan", "lost", 110, 0), span("child", "root", 150, 175)]
    bars, _ = waterfall(Run(task="x"), [*spans, span("a", "b", 180, 190), span("b", "a", 181, 189)])
    assert [(bar.span.name, bar.depth) for bar in bars] == [
        ("root", 0),
        ("child", 1),
        ("orphan", 0),
        ("a", 0),
        ("b", 1),
    ]
    assert (bars[1].left, bars[1].width, bars[2].span.duration_ms) == (50, 25, None)


def test_a_log_record_goes_with_its_span_or_else_at_the_end():
    own, stray = Log(origin=Origin(), trace_id="t", span_id="root"), Log(origin=Origin())
    [bar], rest = waterfall(Run(task="x"), [span("root", None, 1, 2), own, stray])
    assert (bar.logs, rest) == ([own], [stray])


def test_messages_are_found_by_their_shape():
    attributes = {
        "gen_ai.input.messages": json.dumps([{"role": "user", "parts": [{"type": "text", "content": "Hi"}]}]),
        "ai.prompt.messages": [{"role": "assistant", "content": "Hello"}],
        "llm.input_messages.10.message.role": "tool",
        "llm.input_messages.2.message.role": "assistant",
        "llm.input_messages.2.message.tool_calls.0.tool_call.function.name": "search",
        "cut.short": '[{"role": "us',
    }
    assert conversations(attributes) == {
        "gen_ai.input.messages": [("user", "Hi")],
        "ai.prompt.messages": [("assistant", "Hello")],
        "llm.input_messages": [("assistant", "search"), ("tool", "")],
    }
