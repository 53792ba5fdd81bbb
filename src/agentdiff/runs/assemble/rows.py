"""What assembly takes and gives."""

from typing import Literal

from msgspec import Struct

from agentdiff.model.run import Run
from agentdiff_collector.normalize import Facts, Outcome, Result

Duplicate = Literal["logs", "request", "call"]


class Row(Struct, gc=False):
    """One span or log record."""

    record_id: int
    is_log: bool
    trace_id: str | None
    span_id: str | None
    parent_span_id: str | None
    name: str
    start_ns: int
    end_ns: int
    ref: str | None
    facts: Facts
    attributes: dict[str, str]
    """Only those that the reader asked for, from the span, else its resource."""


class Options(Struct, frozen=True):
    run_by: str | None = None
    """An attribute whose value identifies a run, or "trace"."""
    task_by: str | None = None
    """An attribute whose value names the task, or "prompt", or "agent"."""


class Fragment(Struct, kw_only=True, gc=False, omit_defaults=True):
    """What one trace holds of one run."""

    run: Run
    """Without its key, totals and outcome. Its task is empty unless it was tagged."""
    record_ids: list[int]
    named: bool = False
    """Its run id is a tag, which other traces may share."""
    is_run: bool = True
    """False if it holds only outcomes."""
    may_duplicate: Duplicate | None = None
    """Set if it may only repeat another trace: it is made of log records, or is one bare step."""
    call_ids: list[str | None] = []
    """One for each step."""
    results: tuple[Result, ...] = ()
    """For a bare request, the tools' results that it told the model."""
    outcomes: list[tuple[int, Outcome]] = []
    """Each with its time."""


class Assembled(Struct, gc=False):
    run: Run
    record_ids: list[int]
