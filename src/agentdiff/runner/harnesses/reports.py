"""Joins a known harness's report to the runs, by the trace ids that it gives for each case."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from agentdiff.importers.outcomes.result import Result
from agentdiff.importers.run_spans import records_of_run
from agentdiff.model.run import Run
from agentdiff.project.config import current_project
from agentdiff.runs.scan import runs_from_records
from agentdiff_collector.records import Record


@dataclass(frozen=True, kw_only=True)
class Case:
    result: Result
    trace_ids: Sequence[str]
    untraced: Run
    """What the report itself says of the run, for a case that left no spans."""


def case_records(cases: Iterable[Case], runs: Sequence[Run]) -> tuple[list[Record], int]:
    """The records to store, and how many cases had no spans."""
    by_trace = {trace_id: run for run in runs for trace_id in run.trace_ids}
    records: list[Record] = []
    untraced = 0
    for case in cases:
        own = list(
            {by_trace[each].key: by_trace[each] for each in case.trace_ids if each in by_trace}.values()
        )
        if not own:
            untraced += 1
            spans = records_of_run(case.untraced)
            records += spans
            own = runs_from_records(spans, prices=current_project().prices)
        records += map(case.result.record_for, own)
    return records, untraced
