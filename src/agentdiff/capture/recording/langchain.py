"""A LangChain callback handler, for LangChain and LangGraph agents that have no instrumentation.

LangChain asks only for the attributes and methods of a handler, so this needs no import of it.
"""

import secrets
import time
from collections.abc import Sequence
from typing import Any

from opentelemetry import trace

from agentdiff.model.conventions import SCOPE, as_text, call_attributes, message, present
from agentdiff_collector.normalize import facts_of
from agentdiff_collector.records import STATUS_ERROR, Attributes, Origin, Record, Span

_ORIGIN = Origin(scope_name=f"{SCOPE}.langchain")


class CallbackHandler:
    raise_error = False
    run_inline = True
    ignore_llm = ignore_chat_model = ignore_chain = ignore_retriever = False
    ignore_agent = False  # LangChain files tool events under this switch.
    ignore_retry = ignore_custom_event = True

    def __init__(self) -> None:
        self._root: trace.Span = trace.INVALID_SPAN
        self._called: list[Span] = []
        self._running: dict[Any, Span] = {}
        self._enclosing_spans: dict[Any, Span | None] = {}

    def on_chain_start(self, serialized: Any, inputs: Any, **event: Any) -> None:
        self._enclosing_spans[event.get("run_id")] = self._enclosing_spans.get(event.get("parent_run_id"))
        if event.get("parent_run_id") is None and (prompt := message("user", _text_of(inputs, "input"))):
            self._root.set_attribute("gen_ai.input.messages", prompt)

    def on_chain_end(self, outputs: Any, **event: Any) -> None:
        if event.get("parent_run_id") is None and (
            answer := message("assistant", _text_of(outputs, "output"))
        ):
            self._root.set_attribute("gen_ai.output.messages", answer)

    def on_llm_start(self, serialized: Any, prompts: Any, **event: Any) -> None:
        facts = event.get("metadata") or {}
        attributes = {
            "gen_ai.operation.name": "chat",
            "gen_ai.request.model": facts.get("ls_model_name"),
            "gen_ai.provider.name": facts.get("ls_provider"),
        }
        self._begin("chat", attributes, event)

    on_chat_model_start = on_llm_start

    def on_llm_end(self, response: Any, **event: Any) -> None:
        if event.get("run_id") not in self._running:
            self.on_llm_start(None, None, **event)
        generation = response.generations[0][0]
        reply = getattr(generation, "message", None)
        usage = getattr(reply, "usage_metadata", None) or {}
        calls = [
            {"type": "tool_call", "id": call.get("id"), "name": call["name"], "arguments": call["args"]}
            for call in getattr(reply, "tool_calls", None) or ()
        ]
        attributes = {
            "gen_ai.output.messages": message("assistant", generation.text or None, *calls),
            "gen_ai.usage.input_tokens": usage.get("input_tokens"),
            "gen_ai.usage.output_tokens": usage.get("output_tokens"),
            "gen_ai.usage.cache_read.input_tokens": usage.get("input_token_details", {}).get("cache_read"),
            "gen_ai.usage.reasoning.output_tokens": usage.get("output_token_details", {}).get("reasoning"),
        }
        self._end(attributes, event)

    def on_tool_start(self, serialized: Any, input_str: str, **event: Any) -> None:
        name = (serialized or {}).get("name") or event.get("name") or "tool"
        attributes = call_attributes(name, event.get("inputs") or input_str)
        self._begin(
            f"execute_tool {name}", attributes | {"gen_ai.tool.call.id": event.get("tool_call_id")}, event
        )

    def on_tool_end(self, output: Any, **event: Any) -> None:
        failed = "error" if getattr(output, "status", None) == "error" else None
        self._end({"gen_ai.tool.call.result": as_text(getattr(output, "content", output))}, event, failed)

    def on_retriever_start(self, serialized: Any, query: str, **event: Any) -> None:
        attributes = {"gen_ai.operation.name": "retrieval", "gen_ai.retrieval.query.text": query}
        self._begin(f"retrieval {event.get('name') or 'retriever'}", attributes, event)

    def on_retriever_end(self, documents: Sequence[Any], **event: Any) -> None:
        self._end({"gen_ai.retrieval.documents": as_text([found.page_content for found in documents])}, event)

    def on_llm_error(self, error: BaseException, **event: Any) -> None:
        self._end({"error.type": type(error).__name__}, event, str(error) or "error")

    on_tool_error = on_retriever_error = on_llm_error

    def _ignore(self, *content: Any, **event: Any) -> None:
        pass

    on_chain_error = on_llm_new_token = on_text = on_agent_action = on_agent_finish = _ignore
    on_stream_event = _ignore

    def _begin(self, name: str, attributes: Attributes, event: dict[str, Any]) -> None:
        around = trace.get_current_span().get_span_context()
        around = around if around.is_valid else self._root.get_span_context()
        parent = self._enclosing_spans.get(event.get("parent_run_id")) if event.get("parent_run_id") else None
        self._running[event.get("run_id")] = self._enclosing_spans[event.get("run_id") or object()] = Span(
            origin=_ORIGIN,
            trace_id=parent.trace_id if parent else trace.format_trace_id(around.trace_id),
            span_id=secrets.token_hex(8),
            parent_span_id=parent.span_id if parent else trace.format_span_id(around.span_id),
            name=name,
            start_ns=time.time_ns(),
            attributes=present(attributes),
        )
        self._called.append(self._running[event.get("run_id")])

    def _end(self, attributes: Attributes, event: dict[str, Any], error: str | None = None) -> None:
        if span := self._running.pop(event.get("run_id"), None):
            span.end_ns = time.time_ns()
            span.attributes |= present(attributes)
            span.status_code, span.status_message = (STATUS_ERROR, error) if error else (0, "")

    def _spans_beyond(self, traced: Sequence[Record]) -> list[Span]:
        """The spans of those kinds of step that no instrumentor described as well."""
        described = {facts_of(record).kind for record in traced} if self._called else set()
        for span in self._called:
            span.end_ns = span.end_ns or span.start_ns
        return [span for span in self._called if facts_of(span).kind not in described]


def _text_of(state: Any, key: str) -> str | None:
    """A chain's input or output: a text, one under `key`, or the last of its messages."""
    if isinstance(state, dict):
        messages = state.get("messages")
        state = messages[-1] if isinstance(messages, list) and messages else state.get(key, messages)
    if isinstance(state, tuple) and len(state) == 2:
        state = state[1]
    content = state.get("content") if isinstance(state, dict) else getattr(state, "content", state)
    return content if isinstance(content, str) and content else None
