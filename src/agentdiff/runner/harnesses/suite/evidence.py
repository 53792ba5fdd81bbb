"""Makes one run of an attempt's two accounts: the spans that it sent, and the transcript that it returned.

Spans are the record. The transcript adds a kind of step only when the spans hold none of that kind, so
nothing is counted twice.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from agentdiff.capture.adapters import Entry
from agentdiff.capture.adapters.transcript import LLM, TOOL_CALL
from agentdiff.capture.worker.jobs import Attempt, Observed, ToolCall, Turn
from agentdiff.importers.run_spans import records_of_run
from agentdiff.model.run import Run, Step
from agentdiff.model.totals import known_sum, whole_sum
from agentdiff.project.config import current_project
from agentdiff.runs.scan import runs_from_records
from agentdiff_collector.records import Record, Span


@dataclass(frozen=True, kw_only=True)
class Evidence:
    observed: Observed
    records: Sequence[Record]
    """What the spans lacked."""
    runs: Sequence[Run]
    """Where the outcome belongs."""


def evidence_of(attempt: Attempt, given: Any, exported: Sequence[Run]) -> Evidence:
    traced = _runs_during(attempt, exported)
    steps = [step for run in traced for step in run.steps]
    missing = {"llm", "tool"} - {step.kind for step in steps}
    if traced and traced[0].run_id != attempt.run_id:
        missing.clear()
    records = [record for turn in attempt.turns for record in _records(attempt, turn, missing, not traced)]
    told = runs_from_records(records, prices=current_project().prices)

    entries = [entry for turn in attempt.turns for entry in turn.transcript.steps]
    told_calls = [
        ToolCall(entry.name, entry.args, entry.result) for entry in entries if entry.kind == TOOL_CALL
    ]
    traced_calls = [ToolCall(step.name, step.arguments, step.output) for step in steps if step.kind == "tool"]
    # Spans may have lost their arguments, and a transcript leaves out what subagents did.
    calls = max(told_calls, traced_calls, key=len)
    counted = len(entries) - sum(turn.transcript.uncounted for turn in attempt.turns)
    usage = told if "llm" in missing and any(run.llm_calls for run in told) else traced
    output = attempt.turns[-1].transcript.final_output
    cost = whole_sum([run.cost_usd for run in usage])
    observed = Observed(
        task=attempt.task,
        input=given,
        output=traced[-1].output if output is None and traced else output,
        tool_calls=calls,
        steps=counted or sum(step.kind in ("llm", "tool") for step in steps),
        input_tokens=known_sum([run.input_tokens for run in usage]),
        output_tokens=known_sum([run.output_tokens for run in usage]),
        cost_usd=whole_sum([entry.cost_usd for entry in entries if entry.kind == LLM])
        if cost is None
        else cost,
        directory=attempt.workspace,
    )
    return Evidence(observed=observed, records=records, runs=traced or told)


def _runs_during(attempt: Attempt, exported: Sequence[Run]) -> list[Run]:
    """Its own run. Failing that, those of a program that it started and that ignored TRACEPARENT."""
    own = [run for run in exported if run.run_id == attempt.run_id]
    start, end = attempt.turns[0].start_ns, attempt.turns[-1].end_ns
    return own or [run for run in exported if start <= (run.start_ns or 0) <= end]


def _records(attempt: Attempt, turn: Turn, kinds: Collection[str], whole: bool) -> Iterator[Record]:
    """Spans for the turn's steps of these kinds. If `whole`, one for the agent too."""
    run = Run(
        task=attempt.task,
        run_id=attempt.run_id,
        steps=[step for entry in turn.transcript.steps for step in _steps(entry) if step.kind in kinds],
        prompt=turn.prompt,
        output=turn.transcript.final_output,
        start_ns=turn.start_ns,
        duration_ms=(turn.end_ns - turn.start_ns) / 1e6,
    )
    root, *rest = (record for record in records_of_run(run) if isinstance(record, Span))
    if turn.span is None:
        yield from [root, *rest] if whole else ()
        return
    trace_id, case_span = turn.span
    if whole:
        untagged = {key: value for key, value in root.attributes.items() if not key.startswith("agentdiff.")}
        yield replace(root, trace_id=trace_id, parent_span_id=case_span, attributes=untagged)
    yield from (
        replace(span, trace_id=trace_id, parent_span_id=root.span_id if whole else case_span) for span in rest
    )


def _steps(entry: Entry) -> Iterator[Step]:
    if entry.kind == TOOL_CALL:
        yield Step(
            kind="tool", name=entry.name, arguments=entry.args, output=entry.result, is_error=entry.is_error
        )
    # tracediff lets any step carry usage, and here only a model request does.
    if entry.kind == LLM or entry.tokens_in or entry.tokens_out or entry.cost_usd:
        yield Step(
            kind="llm",
            name=entry.name if entry.kind == LLM else "",
            input_tokens=entry.tokens_in,
            cache_read_tokens=entry.cache_read_tokens,
            cache_write_tokens=entry.cache_write_tokens,
            output_tokens=entry.tokens_out,
            cost_usd=entry.cost_usd,
        )
