"""From stored rows to fragments of runs: the step that every engine shares."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from hashlib import blake2b
from itertools import groupby

import pyarrow as pa

from agentdiff.assemble import Fragment, Options, Row, assemble_trace
from agentdiff.scan.rows import rows_in_batch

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


def fragments_in(rows: Iterable[Row], request: Request) -> Iterator[Fragment]:
    """Assemble each trace. Rows of one trace must be adjacent, and may repeat."""
    for _, trace in groupby(rows, key=lambda row: row.trace_id):
        for fragment in assemble_trace(list({row.record_id: row for row in trace}.values()), request.options):
            if request.one_in == 1 or not fragment.is_run or _draw(fragment) % request.one_in == 0:
                yield fragment


def fragments_in_table(rows: pa.Table, request: Request) -> Iterator[Fragment]:
    """The same for a table of scanned rows in any order."""
    batches = rows.sort_by("trace_id").to_batches(_BATCH_ROWS)
    return fragments_in((row for batch in batches for row in rows_in_batch(batch)), request)


def _draw(fragment: Fragment) -> int:
    run = fragment.run
    return int.from_bytes(blake2b(repr((run.run_id, run.repeat)).encode(), digest_size=8).digest())
