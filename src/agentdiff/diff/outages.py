"""Runs that a model provider's rate limit or outage ended. They say nothing about the agent."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from agentdiff.diff.report import Note
from agentdiff.diff.validity import could_hide_a_change
from agentdiff.model.numbers import plural, some
from agentdiff.model.run import Run, is_provider_fault
from agentdiff.model.summaries import last_status
from agentdiff.model.table import RunTable


def provider_fault(run: Run) -> int | None:
    """The status that failed the run: it did not pass, and its last model request got no answer."""
    if run.passed:
        return None
    if is_provider_fault(run.status_code):
        return run.status_code
    if run.passed is None and run.error is None:
        return None
    return last if is_provider_fault(last := last_status(run)) else None


def without_outages(runs: Sequence[Run]) -> tuple[RunTable, RunTable]:
    """The runs to compare, and those that the provider failed."""
    table = RunTable.of(runs)
    suspects = np.flatnonzero(table.known("status_code") | table.known(last_status))
    failed = suspects[table.take(suspects).known(provider_fault)]
    return table.take(np.delete(np.arange(len(table)), failed)) if len(failed) else table, table.take(failed)


def outage_notes(side: str, kept: RunTable, failed: RunTable) -> Iterator[Note]:
    if not failed:
        return
    total, statuses = len(kept) + len(failed), Counter(failed.column(provider_fault).tolist())
    lost = set(failed.column("task").values).difference(kept.column("task").values)
    answers = some([f"HTTP {status}" for status, _ in statuses.most_common()])
    yield Note(
        kind="provider",
        summary=f"{len(failed)} of {plural(total, 'run')} of {side} failed because the model provider "
        f"answered {answers}. They are left out of every figure.",
        forbids_green=bool(lost) or could_hide_a_change(len(failed), total),
        tasks=tuple(sorted(lost)),
    )
