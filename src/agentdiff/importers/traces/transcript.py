"""A conversation as spans, for the formats that keep messages and not a trace.

A format says what happened, in order. The spans follow the GenAI conventions: one for the run, one for the
agent in each turn, and one for each model request and tool call.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from agentdiff.importers.files.source import Source
from agentdiff.importers.traces.spans import hex_id, nanoseconds, new_span, storable, text
from agentdiff.model.conventions import as_text, call_attributes, message, outcome_attributes
from agentdiff_collector.normalize import Call, Facts, Usage
from agentdiff_collector.normalize.messages import read_message
from agentdiff_collector.normalize.reading import Reading
from agentdiff_collector.normalize.usage import usage_of
from agentdiff_collector.normalize.values import first, label, listed, mapping
from agentdiff_collector.records import STATUS_ERROR, Attributes, Origin, Record, Span

_TICK_NS = 1000


@dataclass(kw_only=True)
class RunSummary:
    """What the file says of a run as a whole."""

    task: Any = None
    repeat: Any = None
    run_id: Any = None
    passed: bool | None = None
    scores: Mapping[str, float] = field(default_factory=dict)
    ending: Any = None
    failed_checks: Sequence[str] = ()
    broken_scorers: Sequence[str] = ()
    error: Any = None
    totals: Attributes = field(default_factory=dict)
    """A usage object for the whole run."""
    end: Any = None
    workspace: Any = None


class Transcript:
    def __init__(self, source: Source, format: str, agent: Any = None, start: Any = None) -> None:
        self.agent = label(agent)
        self.model: Any = None
        """The model of the requests that name none."""
        self.system_prompt: str | None = None
        self.tools: str | None = None
        """The definitions of the tools on offer, as JSON."""
        self.gap: str | None = None
        """A key of `normalize.record.GAPS`, if part of the run is known to be missing."""
        self._source = source
        self._origin = Origin(scope_name=f"agentdiff.import.{format}")
        self._calls: dict[str, Span] = {}
        self._now = nanoseconds(start)
        self._latest_start = 0
        self._turn: Span | None = None
        self._told: list[Any] = []
        self._waiting: list[tuple[Call, Span]] = []
        self._holder = new_span(self._origin, (None, f"{1:016x}", None), "run", (self._now or 0, None), {})
        """The span that its turns are under: the run's, or for a subagent that of the call."""
        self._spans = [self._holder]

    def add(self, raw: Any, time: Any = None, **request: Any) -> None:
        """Add a message in any provider's shape. `request` describes the request, if the model wrote it."""
        read = read_message(raw)
        if read.role == "assistant":
            self.request([raw], end=time, **request)
            return
        # The normalizer clips a long result, and the store is to keep all of it.
        holders = [mapping(raw), *map(mapping, listed(mapping(raw).get("content")))]
        whole = {label(first(each, ("tool_call_id", "tool_use_id"))): each.get("content") for each in holders}
        for result in read.results:
            output = (
                whole[result.id] if result.id and isinstance(whole.get(result.id), str) else result.output
            )
            self.tool_result(result.id, output, failed=result.is_error, end=time)
        if read.role == "system" and read.text and not self._turn:
            self.system_prompt = "\n".join(filter(None, (self.system_prompt, read.text)))
        elif read.role == "user" and read.text:
            self.user(read.text, time, begins_turn=not read.results)

    def user(self, words: Any, time: Any = None, *, begins_turn: bool = True) -> None:
        self._now = nanoseconds(time) or self._now
        self._told.append({"role": "user", "content": text(words)})
        if begins_turn:
            self._turn, self._waiting = None, []

    def request(
        self,
        items: Sequence[Any],
        *,
        model: Any = None,
        usage: Any = None,
        start: Any = None,
        end: Any = None,
        response_id: Any = None,
        finish_reason: Any = None,
        error: Any = None,
    ) -> None:
        """Add a model request. `items` are the messages or items of its response, in any provider's shape."""
        self._now = nanoseconds(start) or self._now
        if self._now is None and (ended := nanoseconds(end)):
            # Nothing says when the first request began, so its duration stays unknown.
            self._now, end = ended, None
        turn, model = self._current_turn(), label(model) or label(self.model)
        attributes = {
            "gen_ai.operation.name": "chat",
            "gen_ai.request.model": model,
            "gen_ai.response.id": label(response_id),
            "gen_ai.response.finish_reasons": label(finish_reason),
            "gen_ai.tool.definitions": self.tools,
            "gen_ai.input.messages": self._told or None,
            "gen_ai.output.messages": list(items) or None,
            **usage_attributes(usage, model),
        }
        self._told = []
        self._close(self._add(turn, f"chat {model or ''}", attributes), end, error)
        self.calls(items)

    def calls(self, items: Sequence[Any]) -> None:
        """Add the tool calls that these messages ask for."""
        read = [read_message(item) for item in items]
        for call in (call for each in read for call in each.calls):
            self._call(call)
        # A tool that the provider runs has its result in the same response.
        for result in (result for each in read for result in each.results):
            self.tool_result(result.id, result.output, failed=result.is_error)

    def tool_result(
        self, call_id: Any, output: Any, *, failed: Any = False, end: Any = None, call: Call | None = None
    ) -> None:
        """Answer the call with this id, or else the first that waits. `call` adds one that was not listed."""
        call_id = label(call_id)
        waiting = [each for each in self._waiting if each[0].id == call_id]
        if not waiting and call:
            self._call(call)
            waiting = self._waiting[-1:]
        if waiting := waiting or [each for each in self._waiting if None in (call_id, each[0].id)]:
            self._waiting.remove(waiting[0])
            span = waiting[0][1]
        elif call_id in self._calls:
            span = self._calls[call_id]
        else:
            self._source.drop("tool results that answer no call")
            return
        span.attributes |= storable({"gen_ai.tool.call.result": output})
        self._close(span, end, failed if isinstance(failed, str) else failed and (text(output) or True))

    def awaits(self, call_id: Any) -> bool:
        return any(call.id == call_id for call, _ in self._waiting)

    def subagent(self, call_id: Any, name: Any, start: Any = None) -> "Transcript":
        """The conversation of an agent that the call with this id started. Its spans join this run's."""
        inner = Transcript(self._source, "", name, start or self._now)
        inner._origin, inner._spans = self._origin, self._spans
        inner._holder = self._calls.get(label(call_id) or "") or self._current_turn()
        inner._latest_start = inner._holder.start_ns
        return inner

    def records(self, summary: RunSummary, identity: object = None) -> list[Record]:
        """The run's spans. Its ids come from `identity` and its start, so reading it twice counts it once."""
        if len(self._spans) == 1:
            self._current_turn()
        root = self._holder
        root.start_ns = root.start_ns or self._spans[1].start_ns
        totals = usage_attributes(summary.totals, None)
        trace_id = hex_id(as_text([identity, label(summary.task), summary.repeat, root.start_ns]), 16)
        root.attributes = storable(
            {
                "agentdiff.task": label(summary.task),
                "agentdiff.repeat": label(summary.repeat),
                "agentdiff.run_id": label(summary.run_id),
                "agentdiff.workspace": label(summary.workspace),
                "agentdiff.ending": label(summary.ending),
                "agentdiff.failed_checks": list(summary.failed_checks) or None,
                "agentdiff.broken_scorers": list(summary.broken_scorers) or None,
                "agentdiff.gap": self.gap,
                **outcome_attributes(summary.passed, summary.scores),
                **{key.replace("gen_ai.usage.", "agentdiff.total."): value for key, value in totals.items()},
            }
        )
        if summary.error:
            root.status_code, root.status_message = STATUS_ERROR, as_text(summary.error)
        root.end_ns = nanoseconds(summary.end) or max(span.end_ns for span in self._spans)
        by_id = {span.span_id: span for span in self._spans}
        for span in reversed(self._spans):
            span.trace_id = trace_id
            parent = by_id.get(span.parent_span_id or "")
            if parent and parent.name.startswith("invoke_agent"):
                parent.end_ns = max(parent.end_ns, span.end_ns)
        return list(self._spans)

    def _current_turn(self) -> Span:
        if self._turn is None:
            instructions = [{"type": "text", "content": self.system_prompt}] if self.system_prompt else None
            attributes = {
                "gen_ai.operation.name": "invoke_agent",
                "gen_ai.agent.name": self.agent,
                "gen_ai.system_instructions": instructions,
                "gen_ai.input.messages": message("user", self._told[0]["content"]) if self._told else None,
            }
            self._turn = self._add(self._holder, f"invoke_agent {self.agent or ''}", attributes)
        return self._turn

    def _call(self, call: Call) -> None:
        attributes = call_attributes(call.name, call.arguments) | {"gen_ai.tool.call.id": call.id}
        span = self._add(self._current_turn(), f"execute_tool {call.name}", attributes)
        self._waiting.append((call, span))
        if call.id:
            self._calls[call.id] = span

    def _add(self, parent: Span, name: str, attributes: Attributes) -> Span:
        # Each span starts after the last, which keeps their order where times are equal or unknown.
        self._latest_start = max(
            self._now or self._latest_start or self._source.saved_ns, self._latest_start + _TICK_NS
        )
        ids = (None, f"{len(self._spans) + 1:016x}", parent.span_id)
        self._spans.append(new_span(self._origin, ids, name.strip(), (self._latest_start, None), attributes))
        return self._spans[-1]

    def _close(self, span: Span, end: Any, error: Any) -> None:
        if ended := nanoseconds(end):
            span.end_ns = self._now = max(ended, span.start_ns)
        if error:
            span.status_code, span.status_message = STATUS_ERROR, "" if error is True else as_text(error)


def assistant(words: Any, calls: Iterable[tuple[Any, Any, Any]] = ()) -> dict[str, Any]:
    """A model's message, from its text and the id, name and arguments of each of its calls."""
    parts = [{"type": "tool_call", "id": id_, "name": name, "arguments": given} for id_, name, given in calls]
    return {"role": "assistant", "parts": [*([{"type": "text", "content": words}] if words else []), *parts]}


def usage_attributes(given: Any, model: str | None) -> Attributes:
    """A usage object in any spelling, as the attributes of the conventions."""
    reading = Reading(Facts(), model=model)
    reading.add_usage(given)
    usage = usage_of(reading) or Usage()
    return {
        "gen_ai.usage.input_tokens": usage.input,
        "gen_ai.usage.output_tokens": usage.output,
        "gen_ai.usage.cache_read.input_tokens": usage.cache_read,
        "gen_ai.usage.cache_write.input_tokens": usage.cache_write,
        "gen_ai.usage.reasoning.output_tokens": usage.reasoning,
        "gen_ai.usage.cost": usage.cost_usd,
        **{f"agentdiff.usage.{unit}": amount for unit, amount in usage.details},
    }
