"""From stored rows to fragments of runs: the step that every engine shares."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from hashlib import blake2b
from itertools import groupby
from operator import attrgetter

import pyarrow as pa

from agentdiff.runs.assemble import RUN_KINDS, Fragment, Options, Row, assemble_trace
from agentdiff.runs.scan.rows import rows_in_batch

_BATCH_ROWS = 4096


@dataclass(frozen=True, kw_only=True)
class Request:
    """How runs are to be read."""

    options: Options
    attributes: tuple[str, ...] = ()
    """The attributes to carry over to each run."""
    one_in: int = 1
    """Keep one run in this many, chosen by its id, so that its turns stay together and the choice repeats."""

    @classmethod
    def of(cls, run_by: str | None, task_by: str | None, attributes: Iterable[str] = ()) -> "Request":
        wanted = {*attributes, *(key for key in (run_by, task_by) if key)}
        return cls(options=Options(run_by=run_by, task_by=task_by), attributes=tuple(sorted(wanted)))

    def keeps(self, run_id: str, repeat: str | None) -> bool:
        if self.one_in == 1:
            return True
        draw = blake2b(repr((run_id, repeat)).encode(), digest_size=8).digest()
        return int.from_bytes(draw) % self.one_in == 0


def fragments_in(rows: Iterable[Row], request: Request) -> Iterator[Fragment]:
    """Assemble each trace. Rows of one trace must be adjacent, and may repeat."""
    for _, adjacent in groupby(rows, key=attrgetter("trace_id")):
        trace = list({row.record_id: row for row in adjacent}.values())
        if request.one_in > 1 and _is_surely_left_out(trace, request):
            continue
        for fragment in assemble_trace(trace, request.options):
            if not fragment.is_run or request.keeps(fragment.run.run_id, fragment.run.repeat):
                yield fragment


def fragments_in_table(rows: pa.Table, request: Request) -> Iterator[Fragment]:
    """The same for a table of scanned rows in any order."""
    batches = rows.sort_by("trace_id").to_batches(_BATCH_ROWS)
    return fragments_in((row for batch in batches for row in rows_in_batch(batch)), request)


def _is_surely_left_out(trace: list[Row], request: Request) -> bool:
    """Whether the sample has no id that the trace's runs could get, and needs no outcome from it."""
    ids: set[str | None] = {trace[0].trace_id or "logs"}
    repeats: set[str | None] = {None}
    for row in trace:
        facts = row.facts
        if facts.aside or (facts.outcome and facts.kind not in RUN_KINDS):
            return False
        ids.update((facts.run_id, facts.conversation, row.attributes.get(request.options.run_by or "")))
        repeats.add(facts.repeat)
    return not any(request.keeps(run_id, repeat) for run_id in ids if run_id for repeat in repeats)
