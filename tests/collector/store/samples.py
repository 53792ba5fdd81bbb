"""Records for the store's tests, and ways to see what a store holds."""

import time
from pathlib import Path

import pyarrow as pa

from agentdiff_collector.records import Log, Origin, Span
from agentdiff_collector.rows import SCHEMA, records_of
from agentdiff_collector.store import Store
from agentdiff_collector.store.parquet import pieces

SECOND = 10**9
DAY = 86_400 * SECOND
NOW = time.time_ns()


def span(trace, number=1, *, ref=None, start=NOW, length=SECOND, parent=None, **attributes):
    return Span(
        origin=Origin(resource={"agentdiff.ref": ref} if ref else {}),
        trace_id=f"{trace:032x}",
        span_id=f"{number:016x}",
        parent_span_id=parent and f"{parent:016x}",
        name="work",
        start_ns=start,
        end_ns=start + length,
        attributes=attributes,
    )


def run(trace, ref, *, start=NOW, secret="nothing"):
    """A run as many agents send it: only the root has the ref, and it comes last. A log follows the end."""
    tool = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "search"}
    tool["gen_ai.tool.call.arguments"] = f'{{"query": "{secret}"}}'
    root = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "clerk", "agentdiff.ref": ref}
    return [
        span(trace, 2, start=start + SECOND, parent=1, **tool),
        span(trace, 3, start=start + 2 * SECOND, parent=1, statement=secret),
        Log(
            origin=Origin(),
            trace_id=f"{trace:032x}",
            span_id=f"{1:016x}",
            time_ns=start + 9 * SECOND,
            body=secret,
        ),
        span(trace, 1, start=start, length=5 * SECOND, **root),
    ]


def live(store):
    """The live files, seen without becoming a reader that compaction waits for."""
    return store.catalog.listing().live


def table(store):
    tables = [piece for file in live(store) for piece in pieces(store.volume, file)]
    return pa.concat_tables([SCHEMA.empty_table(), *tables])


def stored(store):
    """Every stored row, duplicates included, in a fixed order."""
    return ordered(records_of(table(store)))


def ordered(records):
    return sorted(records, key=repr)


def on_disk(store):
    return {path: path.read_bytes() for path in Path(store.location).rglob("*") if path.is_file()}


def filled(location, *batches):
    store = Store.open(location, create=True)
    for batch in batches:
        store.append(batch)
    return store


def flip_a_bit(file, offset=40):
    """Damage that leaves the footer whole, so that only a checksum shows it."""
    path = Path(file.path)
    content = bytearray(path.read_bytes())
    content[offset] ^= 4
    path.write_bytes(content)
