"""The spans of a small agent's run, for tests that care about what happens to them afterwards."""

import json
import secrets

from agentdiff_collector.records import Origin, Span
from agentdiff_collector.store import Store

START_NS = 1_790_000_000 * 10**9


def run_spans(
    ref="main", task="refund", *, at=0, amount=49.99, root=None, chat=None, tool=None, resource=None
):
    """An agent's span, a model request and a tool call. A None among the given attributes removes one."""
    origin = Origin(resource=_present({"agentdiff.ref": ref, **(resource or {})}), scope_name="test.agent")
    trace_id, root_id, start = secrets.token_hex(16), secrets.token_hex(8), START_NS + at * 10**9

    def span(name, span_id, parent, milliseconds, attributes):
        first, last = (start + each * 10**6 for each in milliseconds)
        ids = {"trace_id": trace_id, "span_id": span_id, "parent_span_id": parent}
        return Span(
            origin=origin, name=name, start_ns=first, end_ns=last, attributes=_present(attributes), **ids
        )

    agent = {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.agent.name": "support",
        "agentdiff.task": task,
        "agentdiff.passed": True,
    }
    request = {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": "gpt-4o-mini",
        "gen_ai.usage.input_tokens": 100,
        "gen_ai.usage.output_tokens": 20,
    }
    call = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "issue_refund",
        "gen_ai.tool.call.arguments": json.dumps({"amount": amount}),
    }
    return [
        span("invoke_agent support", root_id, None, (0, 50), agent | (root or {})),
        span("chat", secrets.token_hex(8), root_id, (1, 21), request | (chat or {})),
        span("execute_tool", secrets.token_hex(8), root_id, (25, 30), call | (tool or {})),
    ]


def fill(location, *batches):
    """Write each batch of records to the store as a file of its own."""
    store = Store.open(location, create=True)
    for batch in batches:
        store.append(batch)
    return store


def _present(attributes):
    return {key: value for key, value in attributes.items() if value is not None}
