"""From stored rows to fragments of runs: the step that every engine shares."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from itertools import groupby
from typing import Any

import msgspec
import pyarrow as pa

from agentdiff.assemble import Fragment, Options, Row, assemble_trace
from agentdiff_collector import normalize
from agentdiff_collector.store import SCHEMA, records_of

_ROW_COLUMNS = [
    "record_id",
    "is_log",
    "trace_id",
    "span_id",
    "parent_span_id",
    "name",
    "start_ns",
    "end_ns",
    "ref",
]
_decode_facts = msgspec.json.Decoder(normalize.Facts).decode


@dataclass(frozen=True, kw_only=True)
class Request:
    """How runs are to be read."""

    options: Options
    attributes: tuple[str, ...] = ()
    """The attributes to carry over to each run."""
    one_in: int = 1
    """Keep one run in this many, chosen by its id, so that its turns stay together and the choice repeats."""

    def columns(self, *, stale: bool) -> list[str]:
        """The columns to scan. Message bodies are left on disk unless they have to be normalized again."""
        if stale:
            return list(SCHEMA.names)
        return [
            *_ROW_COLUMNS,
            "facts",
            "facts_version",
            *(["attributes", "resource"] if self.attributes else []),
        ]


def fragments_in(batches: Iterable[pa.RecordBatch], request: Request) -> Iterator[Fragment]:
    """Assemble each trace. Rows of one trace must be adjacent, and may repeat."""
    rows = (row for batch in batches for row in _rows(batch, request.attributes))
    for _, trace in groupby(rows, key=lambda row: row.trace_id):
        for fragment in assemble_trace(list({row.record_id: row for row in trace}.values()), request.options):
            if request.one_in == 1 or not fragment.is_run or _draw(fragment) % request.one_in == 0:
                yield fragment


def _draw(fragment: Fragment) -> int:
    run = fragment.run
    return int.from_bytes(blake2b(repr((run.run_id, run.repeat)).encode(), digest_size=8).digest())


def _rows(batch: pa.RecordBatch, wanted: Sequence[str]) -> Iterator[Row]:
    columns = [batch[name].to_pylist() for name in _ROW_COLUMNS]
    attributes = _attributes(batch, wanted) if wanted else [{}] * len(batch)
    return map(Row, *columns, _facts(batch), attributes)


def _facts(batch: pa.RecordBatch) -> Iterable[normalize.Facts]:
    if set(batch["facts_version"].to_pylist()) == {normalize.VERSION}:
        return map(_decode_facts, batch["facts"].to_pylist())
    return map(normalize.facts_of, records_of(pa.Table.from_batches([batch])))


def _attributes(batch: pa.RecordBatch, wanted: Sequence[str]) -> list[dict[str, str]]:
    # Decoding into a struct of just the wanted keys skips the message bodies without building them.
    names = {f"key{index}": key for index, key in enumerate(wanted)}
    shape = msgspec.defstruct("Wanted", [(field, Any, None) for field in names], rename=names)
    decode = msgspec.json.Decoder(shape).decode

    def read(text: str | None) -> dict[str, str]:
        values = msgspec.structs.astuple(decode(text or "{}"))
        return {key: _as_text(value) for key, value in zip(wanted, values, strict=True) if value is not None}

    resources = batch["resource"].to_pylist()
    inherited = {resource: read(resource) for resource in set(resources)}
    return [
        inherited[resource] | read(own)
        for resource, own in zip(resources, batch["attributes"].to_pylist(), strict=True)
    ]


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()
