"""One file's rows, cut down to what assembly needs."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from agentdiff.runs.assemble import Row
from agentdiff_collector import normalize
from agentdiff_collector.rows import SCHEMA, records_of, table_of
from agentdiff_collector.rows.pointers import SENT_COLUMNS, sent_in, whole_facts
from agentdiff_collector.store import DataFile, Store
from agentdiff_collector.store.parquet import pieces

_PLAIN = [name for name in Row.__struct_fields__ if name not in ("facts", "attributes")]

SCANNED = pa.schema([*map(SCHEMA.field, _PLAIN), ("facts", pa.binary()), ("attributes", pa.string())])
"""The fields of `Row`. `attributes` is JSON of just those that were asked for, and null if none was."""

_decode_facts = msgspec.json.Decoder(normalize.Facts).decode
_decode_attributes = msgspec.json.Decoder(dict[str, str]).decode


def scan_file(
    store: Store, file: DataFile, wanted: Sequence[str], trace_ids: pa.Array | None = None
) -> Iterator[pa.RecordBatch]:
    """With `trace_ids`, only the rows of those traces and the rows that have no trace.

    Arrow reads the file, since it verifies Parquet's page checksums and DuckDB does not.
    """
    versions = (piece[0].to_pylist() for piece in pieces(store.volume, file, ["facts_version"]))
    stale = any(set(some) != {normalize.VERSION} for some in versions)
    columns = None if stale else [*_PLAIN, "facts", *SENT_COLUMNS, *(["resource"] if wanted else [])]
    if trace_ids is not None:
        ids = pa.concat_tables(pieces(store.volume, file, ["trace_id"]))["trace_id"]
        chosen = pc.or_(pc.is_in(ids, trace_ids), ids.is_null())
    for piece in pieces(store.volume, file, columns):
        if trace_ids is not None:
            piece, chosen = piece.filter(chosen[: len(piece)]), chosen[len(piece) :]
        yield from scanned(table_of(records_of(piece)) if stale else piece, wanted).to_batches()


def scanned(table: pa.Table, wanted: Sequence[str]) -> pa.Table:
    attributes = _attributes(table, wanted) if wanted else pa.nulls(len(table), pa.string())
    # As text, the facts would be decoded from UTF-8 only for the JSON parser to encode them again.
    stored = table["facts"].cast(pa.binary()).to_pylist()
    facts = pa.array(list(map(whole_facts, stored, sent_in(table))), pa.binary())
    return pa.table([*table.select(_PLAIN).columns, facts, attributes], schema=SCANNED)


def rows_in_batch(batch: pa.RecordBatch) -> Iterator[Row]:
    *plain, facts, attributes = (batch[name].to_pylist() for name in SCANNED.names)
    return map(
        Row, *plain, map(_decode_facts, facts), (_decode_attributes(a) if a else {} for a in attributes)
    )


def _attributes(table: pa.Table, wanted: Sequence[str]) -> pa.Array:
    # Decoding into a struct of just the wanted keys skips the message bodies without building them.
    names = {f"key{index}": key for index, key in enumerate(wanted)}
    shape = msgspec.defstruct("Wanted", [(field, Any, None) for field in names], rename=names)
    decode = msgspec.json.Decoder(shape).decode

    def read(text: str) -> dict[str, str]:
        values = msgspec.structs.astuple(decode(text))
        return {key: _as_text(value) for key, value in zip(wanted, values, strict=True) if value is not None}

    resources = table["resource"].to_pylist()
    inherited = {resource: read(resource) for resource in set(resources)}
    pairs = zip(resources, table["attributes"].to_pylist(), strict=True)
    return pa.array(
        [msgspec.json.encode(inherited[resource] | read(own)) for resource, own in pairs], pa.string()
    )


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()
