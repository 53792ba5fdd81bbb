"""LangSmith's runs, flat or nested. They get the attributes that its own OpenTelemetry export gives them.

https://docs.langchain.com/langsmith/run-data-format
"""

from collections.abc import Iterator

from agentdiff.importers.files.source import Source
from agentdiff.importers.traces.format import Format, Object, first_in
from agentdiff.importers.traces.spans import Clock, new_span, score_event, sole_text
from agentdiff_collector.normalize.values import first, label, listed, mapping
from agentdiff_collector.records import Origin, Record, Span

_METADATA = ("lc_agent_name", "thread_id", "session_id", "langgraph_node")
_USAGE = ("prompt_tokens", "completion_tokens", "total_tokens", "total_cost")


def _read(source: Source) -> Iterator[list[Record]]:
    clock, origin = Clock(source.saved_ns), Origin(scope_name="agentdiff.import.langsmith")
    # Runs that name no trace make one together, under the id of the first.
    unnamed: object = None

    def spans(run: Object, trace_id: object, parent_id: object, place: str) -> Iterator[Span]:
        own_id = first(run, ("id", "run_id")) or place
        is_root = parent_id is None and run.get("run_type") in ("chain", None)
        feedback = mapping(run.get("feedback_stats")).items()
        yield new_span(
            origin,
            (trace_id, own_id, parent_id),
            run.get("name"),
            clock.times(run.get("start_time"), run.get("end_time")),
            _attributes(run) | (_root_attributes(run, trace_id) if is_root else {}),
            error=run.get("error"),
            events=[score_event(name, mapping(stats).get("avg")) for name, stats in feedback],
        )
        for index, child in enumerate(listed(run.get("child_runs"))):
            yield from spans(mapping(child), trace_id, own_id, f"{place}.{index}")

    for index, run in enumerate(source.objects("runs")):
        parent_id = label(run.get("parent_run_id"))
        if not (trace_id := run.get("trace_id")):
            trace_id = unnamed = unnamed or first(run, ("id", "run_id")) or str(source.path)
        yield list(spans(run, trace_id, parent_id, str(index)))


def _attributes(run: Object) -> Object:
    extra, given = mapping(run.get("extra")), mapping(run.get("inputs"))
    metadata, parameters = mapping(extra.get("metadata")), mapping(extra.get("invocation_params"))
    attributes = {
        "langsmith.span.kind": run.get("run_type") or "chain",
        "gen_ai.prompt": run.get("inputs"),
        "gen_ai.completion": run.get("outputs") or None,
        "gen_ai.tool.call.id": extra.get("tool_call_id"),
        "langsmith.metadata.lc_tool_call_id": extra.get("tool_call_id"),
        **{f"langsmith.metadata.{key}": metadata.get(key) for key in _METADATA},
    }
    if run.get("run_type") != "llm":
        return attributes
    # It writes 0 for a count that it does not know.
    counted = {
        key: run[key] for key in (*_USAGE, "prompt_token_details", "completion_token_details") if run.get(key)
    }
    usage = mapping(run.get("usage_metadata") or first(metadata, ("usage_metadata", "usage")))
    return attributes | {
        "gen_ai.request.model": metadata.get("ls_model_name")
        or first(parameters | given, ("model", "model_name")),
        "gen_ai.provider.name": metadata.get("ls_provider"),
        "gen_ai.tool.definitions": parameters.get("tools") or given.get("tools"),
        "langsmith.metadata.usage_metadata": counted | usage or None,
    }


def _root_attributes(run: Object, trace_id: object) -> Object:
    metadata = mapping(mapping(run.get("extra")).get("metadata"))
    return {
        "langsmith.span.kind": None,
        "gen_ai.operation.name": "invoke_workflow",
        "gen_ai.workflow.name": run.get("name"),
        "gen_ai.prompt": sole_text(run.get("inputs")),
        "gen_ai.completion": sole_text(run.get("outputs")),
        "agentdiff.run_id": None if first(metadata, ("thread_id", "session_id")) else label(trace_id),
        # An experiment runs each example of a dataset.
        "agentdiff.task": run.get("reference_example_id"),
    }


FORMAT = Format(
    name="langsmith",
    title="LangSmith runs",
    recognises=lambda opening: (
        "child_runs" in opening or "run_type" in (first_in(opening.get("runs")) or opening)
    ),
    records=_read,
    unit="trace",
    peer_rules=True,
)
