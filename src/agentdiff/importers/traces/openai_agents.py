"""The OpenAI Agents SDK's traces, as `export()` gives each trace and span.

https://openai.github.io/openai-agents-python/ref/tracing/span_data/
"""

from collections.abc import Iterator

from agentdiff.importers.files.source import Source
from agentdiff.importers.traces.format import Format, Object, first_in
from agentdiff.importers.traces.peer_steps import UNLISTED
from agentdiff.importers.traces.spans import Clock, new_span
from agentdiff.importers.traces.transcript import usage_attributes
from agentdiff.model.conventions import call_attributes
from agentdiff_collector.normalize.values import first, label, listed, mapping
from agentdiff_collector.records import Origin, Record

_LISTS = ("spans", "spans_list", "data")


def _read(source: Source) -> Iterator[list[Record]]:
    clock, origin = Clock(source.saved_ns), Origin(scope_name="agentdiff.import.openai_agents")
    for index, (trace, entry) in enumerate(source.entries(*_LISTS)):
        span = mapping(entry)
        if "span_data" not in span:
            continue
        facts, error = mapping(span["span_data"]), span.get("error")
        trace_id = span.get("trace_id") or first(trace, ("id", "trace_id"))
        yield [
            new_span(
                origin,
                (trace_id or source.path, first(span, ("id", "span_id")) or index, span.get("parent_id")),
                first(facts, ("name", "model", "type")),
                clock.times(span.get("started_at"), span.get("ended_at")),
                _attributes(facts) | {"agentdiff.run_id": label(trace_id)},
                error=mapping(error).get("message") or error,
            )
        ]


def _attributes(facts: Object) -> Object:
    kind = facts.get("type")
    if kind in ("generation", "response"):
        return {
            "gen_ai.operation.name": "chat",
            "gen_ai.request.model": facts.get("model"),
            "gen_ai.response.id": facts.get("response_id"),
            "gen_ai.input.messages": facts.get("input"),
            "gen_ai.output.messages": listed(facts.get("output")) or facts.get("output"),
            **usage_attributes(facts.get("usage"), label(facts.get("model"))),
        }
    if kind == "function":
        name = label(facts.get("name")) or ""
        return call_attributes(name, facts.get("input")) | {"gen_ai.tool.call.result": facts.get("output")}
    if kind == "agent":
        return {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": facts.get("name")}
    # The SDK wraps the run and each turn in a span that only keeps accounts.
    only_wraps = facts.get("name" if kind == "custom" else "type") in ("task", "turn")
    return {
        UNLISTED: only_wraps or None,
        "input.value": facts.get("input"),
        "output.value": facts.get("output"),
    }


FORMAT = Format(
    name="openai-agents",
    title="OpenAI Agents SDK traces",
    recognises=lambda opening: (
        "span_data" in (first_in(first(opening, _LISTS)) or opening) or opening.get("object") == "trace"
    ),
    records=_read,
    unit="trace",
    peer_rules=True,
)
