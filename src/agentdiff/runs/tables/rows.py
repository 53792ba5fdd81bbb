"""One file's rows, cut down to what assembly needs."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from agentdiff.runs.assemble import Row
from agentdiff_collector import normalize
from agentdiff_collector.rows import records_of
from agentdiff_collector.rows.pointers import SENT_COLUMNS, whole_facts
from agentdiff_collector.store import DataFile, Store
from agentdiff_collector.store.parquet import pieces

_PLAIN = [name for name in Row.__struct_fields__ if name not in ("facts", "attributes")]

_decode_facts = msgspec.json.Decoder(list[normalize.Facts]).decode


def scan_file(
    store: Store, file: DataFile, wanted: Sequence[str], trace_ids: pa.Array | None = None
) -> Iterator[Row]:
    """With `trace_ids`, only the rows of those traces and the rows that have no trace.

    Arrow reads the file, since it verifies Parquet's page checksums and DuckDB does not.
    """
    versions = (piece[0].to_pylist() for piece in pieces(store.volume, file, ["facts_version"]))
    stale = any(set(some) != {normalize.VERSION} for some in versions)
    columns = None if stale else [*_PLAIN, "facts", *SENT_COLUMNS, *(["resource"] if wanted else [])]
    chosen = None
    if trace_ids is not None:
        ids = pa.concat_tables(pieces(store.volume, file, ["trace_id"]))["trace_id"]
        chosen = pc.or_(pc.is_in(ids, trace_ids), ids.is_null())
    for piece in pieces(store.volume, file, columns, only=chosen):
        yield from rows_of(piece, wanted, stale=stale)


def rows_of(table: pa.Table, wanted: Sequence[str], *, stale: bool = False) -> Iterator[Row]:
    """`wanted` are the attributes to keep. If some stored facts may be `stale`, they are worked out again."""
    facts = _fresh_facts(table) if stale else _decode_facts(whole_facts(table))
    # Every request repeats its system prompt and its tools, which would be most of a segment's memory.
    prompt = tools = None
    for each in facts:
        if each.system_prompt is not None:
            each.system_prompt = prompt = prompt if each.system_prompt == prompt else each.system_prompt
        if each.tool_definitions is not None:
            each.tool_definitions = tools = tools if each.tool_definitions == tools else each.tool_definitions
    attributes = _attributes(table, wanted) if wanted else [{}] * len(table)
    return map(Row, *(table[name].to_pylist() for name in _PLAIN), facts, attributes)


def _fresh_facts(table: pa.Table) -> list[normalize.Facts]:
    is_current = pc.equal(table["facts_version"], normalize.VERSION)
    if not pc.any(is_current).as_py():
        return list(map(normalize.facts_of, records_of(table)))
    stored = iter(_decode_facts(whole_facts(table.filter(is_current))))
    made = map(normalize.facts_of, records_of(table.filter(pc.invert(is_current))))
    return [next(stored if current else made) for current in is_current.to_pylist()]


def _attributes(table: pa.Table, wanted: Sequence[str]) -> list[dict[str, str]]:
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
    return [inherited[resource] | read(own) for resource, own in pairs]


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()
