"""agent-trajectory-diff takes every span of a platform's export for a step, and its limits were set by that.

This lists the spans that the assembler rightly made no step of, for comparing a pair by that tool's rules.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from agentdiff.model.run import Run, Step
from agentdiff_collector.normalize.values import as_arguments, as_text, first
from agentdiff_collector.records import STATUS_ERROR, Span

UNLISTED = "agentdiff.unlisted"
"""Marks a span that an importer added, or that only keeps accounts."""

_INPUT = ("langfuse.observation.input", "gen_ai.prompt", "input.value", "gen_ai.input.messages")
_OUTPUT = ("langfuse.observation.output", "gen_ai.completion", "output.value")


def with_every_span(run: Run, spans: Sequence[Span]) -> Run:
    by_id = {span.span_id: span for span in spans}
    placed = {step.span_id for step in run.steps}
    extra = [span for span in spans if span.span_id not in placed and UNLISTED not in span.attributes]
    extra.sort(key=lambda span: -span.start_ns)
    steps: list[Step] = []
    places: list[int] = []
    for step in run.steps:
        # Nothing comes between a step and those inside it, or those issued with it.
        is_free = step.parent is None and (
            step.parallel is None or not steps or steps[-1].parallel != step.parallel
        )
        while is_free and extra and extra[-1].start_ns <= (step.start_ns or 0):
            steps.append(_step(extra.pop()))
        if step.kind == "llm" and (span := by_id.get(step.span_id or "")):
            step = replace(
                step, name=span.name or step.name, arguments=as_arguments(first(span.attributes, _INPUT))
            )
        places.append(len(steps))
        steps.append(replace(step, parent=None if step.parent is None else places[step.parent]))
    return replace(run, steps=steps + [_step(span) for span in reversed(extra)])


def _step(span: Span) -> Step:
    is_agent = str(span.attributes.get("gen_ai.operation.name")).startswith("invoke_")
    failed = span.status_code == STATUS_ERROR or span.attributes.get("langfuse.observation.level") == "ERROR"
    return Step(
        kind="agent" if is_agent or span.attributes.get("openinference.span.kind") == "AGENT" else "other",
        name=span.name,
        arguments=as_arguments(first(span.attributes, _INPUT)),
        output=as_text(first(span.attributes, _OUTPUT)),
        is_error=failed,
        error=as_text(span.status_message) or "error" if failed else None,
        start_ns=span.start_ns,
        duration_ms=span.duration_ms,
        span_id=span.span_id,
    )
