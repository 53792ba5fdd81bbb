"""Compaction: many small files become few large ones, with each record once and a trace's rows together."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import accumulate, chain
from threading import Event

import pyarrow as pa
import pyarrow.compute as pc

from agentdiff_collector import normalize
from agentdiff_collector.rows import SCHEMA, records_of
from agentdiff_collector.rows.pointers import sent_in, stored_facts
from agentdiff_collector.rows.schema import NO_FACTS
from agentdiff_collector.store.catalog import Catalog
from agentdiff_collector.store.layout import UNASSIGNED, DataFile
from agentdiff_collector.store.merge import in_order, merged
from agentdiff_collector.store.owners import Owners, distinct_trace_ids
from agentdiff_collector.store.parquet import PIECE_BYTES, ROW_GROUP_BYTES, Damaged, Draft, pieces
from agentdiff_collector.store.volume import in_parallel

SMALL_BYTES = 2**19
"""A file under this size is always worth merging."""
FINISHED_BYTES = 32 * 2**20
"""A file of this size is never merged again."""
FAN_IN = 4
"""Between the two, a file is rewritten only to make one about this many times its size."""

# A file of this size reads about as fast as a larger one. While records pour in, a partition's processor time
# is better spent on them, so such files wait for a quiet moment, or until there are very many.
_EFFICIENT_BYTES = 2**20
_BACKLOG_FILES = 256

_MEMORY_BYTES = 16 * 2**20
# What reading a file piece by piece holds beside the piece: a compressed row group and a page of each column.
_OPEN_FILE_BYTES = 4 * PIECE_BYTES
# Each table costs memory of its own, however few its rows.
_TABLE_BYTES = 2**15
_REMOTE_READS = 8


@dataclass
class Compacted:
    files_before: int = 0
    files_after: int = 0
    damaged: list[Damaged] = field(default_factory=list)
    """Files that were left as they are."""


class _Stopped(Exception):
    pass


class Compaction:
    """One round of merging, over the files that were live when it began."""

    def __init__(self, catalog: Catalog, *, full: bool, stop: Event) -> None:
        self._catalog, self._volume, self._full, self._stop = catalog, catalog.volume, full, stop
        self._partitions: dict[str, set[DataFile]] = defaultdict(set)
        self._settled: set[DataFile] = set()
        self._damaged: list[Damaged] = []
        self._replaced_any = False

    def run(self) -> Compacted:
        # Sweeping comes first too, since on a full disk that is what makes room to merge.
        live = self._catalog.sweep()
        for file in live:
            self._partitions[file.partition].add(file)
        try:
            # Unassigned records go first, since they may move to the other partitions.
            for partition in sorted(self._partitions, reverse=True):
                self._compact(partition)
        except _Stopped:
            pass
        finally:
            if self._replaced_any:
                self._catalog.sweep()
                pa.default_memory_pool().release_unused()
        return Compacted(
            len(live), sum(map(len, self._partitions.values())) + len(self._damaged), self._damaged
        )

    def _compact(self, partition: str) -> None:
        files = self._partitions[partition]
        fresh = sum(file.size for file in files if not file.merged)
        busy = not self._full and fresh > 4 * _EFFICIENT_BYTES
        while True:
            waiting = {
                file for file in files if file.merged and _EFFICIENT_BYTES <= file.size < FINISHED_BYTES
            }
            due = files - waiting if busy and len(waiting) < _BACKLOG_FILES else files
            try:
                chosen = worth_merging(due, full=self._full) or self._worth_rewriting(files)
                if not chosen:
                    return
                self._merge(chosen)
            except Damaged as damage:
                self._damaged.append(damage)
                files.remove(damage.file)
            except FileNotFoundError:
                return  # Another process has compacted or deleted here since the listing.

    def _worth_rewriting(self, files: set[DataFile]) -> list[DataFile]:
        """A file that gains from being rewritten alone."""
        for file in files - self._settled:
            self._settled.add(file)
            # `_owners` looks at every unmerged file, so each is rewritten while unassigned rows exist.
            is_unmerged = not file.merged and any(name.startswith(UNASSIGNED) for name in self._partitions)
            if (
                is_unmerged
                or (file.unassigned and self._has_rows_to_move(file))
                or self._has_stale_facts(file)
            ):
                return [file]
        return []

    def _has_rows_to_move(self, file: DataFile) -> bool:
        if not (owners := self._owners([file])):
            return False
        keys = pieces(self._volume, file, ["trace_id", "start_ns"])
        count = sum(home is not None for piece in keys for home in owners.certain(piece))
        return count > (0 if self._full or file.size < SMALL_BYTES else file.rows // 20)

    def _has_stale_facts(self, file: DataFile) -> bool:
        versions = pieces(self._volume, file, ["facts_version"]) if self._full else ()
        return any(pc.any(_stale(piece, full=True)).as_py() for piece in versions)

    def _owners(self, unassigned: list[DataFile]) -> Owners:
        """Two merged files were compared when one was still new, so only a full compaction does it again."""
        unmerged = [file for file in unassigned if self._full or not file.merged]
        tagged = [
            file
            for file in chain.from_iterable(self._partitions.values())
            if not file.unassigned
            and any(
                file.overlaps(old.first_ns, old.last_ns) for old in (unmerged if file.merged else unassigned)
            )
        ]
        ids = (piece for file in unassigned if tagged for piece in pieces(self._volume, file, ["trace_id"]))
        return Owners(self._volume, tagged, distinct_trace_ids(ids))

    def _merge(self, candidates: list[DataFile]) -> None:
        # Only some may fit in memory. Taking batches in order of time keeps most traces in one file.
        in_turn = sorted(candidates, key=lambda file: (file.merged, 0 if file.merged else file.first_ns))
        inputs, sources = self._open(in_turn)
        partition = inputs[0].partition
        owners = self._owners(inputs) if inputs[0].unassigned else None
        with ExitStack() as stack:
            draft = stack.enter_context(Draft.open(self._volume, partition))
            moving = _Moving(self._catalog)
            for piece in merged(sources):
                self._check_stop()
                piece = _refreshed(piece, full=self._full)
                draft.write(moving.take(piece, owners) if owners else piece)
            # Moved rows are durable in their new place before the files that held them are replaced.
            moving.flush()
            # Where there are no locks, this must not undo a deletion or repeat another compactor's work.
            if not self._catalog.still_live(inputs):
                raise FileNotFoundError(partition)
            output = draft.publish(inputs)
        self._replaced_any = True
        self._partitions[partition].difference_update(inputs)
        for file in (output, *moving.written):
            self._settled.add(file)
            if file.rows:
                self._partitions[file.partition].add(file)

    def _open(self, candidates: list[DataFile]) -> tuple[list[DataFile], list[Iterator[pa.Table]]]:
        """As many of the files as memory allows, and their rows as sorted streams."""
        inputs: list[DataFile] = []
        sources: list[Iterator[pa.Table]] = []
        whole, memory = [], 0
        # One at a time, a bucket's files would be read no faster than a collector writes them.
        step = _REMOTE_READS if self._volume.remote else 1
        while len(inputs) < len(candidates) and (len(inputs) < 2 or memory < _MEMORY_BYTES):
            self._check_stop()
            files = candidates[len(inputs) : len(inputs) + step]
            streams = [pieces(self._volume, file, piece_bytes=_piece_bytes(file)) for file in files]
            inputs += files
            for file, first, rest in zip(files, in_parallel(next, streams), streams, strict=True):
                memory += first.get_total_buffer_size() + _TABLE_BYTES
                if first.num_rows == file.rows:
                    whole.append(first)
                else:
                    sources.append(chain([first], rest))
                    memory += _OPEN_FILE_BYTES
        if whole:
            sources.append(in_order(whole))
        return inputs, sources

    def _check_stop(self) -> None:
        if self._stop.is_set():
            raise _Stopped


def _piece_bytes(file: DataFile) -> int:
    """A small file takes less memory read whole than kept open."""
    return _OPEN_FILE_BYTES if file.size < SMALL_BYTES else PIECE_BYTES


def worth_merging(files: set[DataFile], *, full: bool) -> list[DataFile]:
    """Of one partition's files, those to merge next, smallest first."""
    ordered = sorted((file for file in files if file.size < FINISHED_BYTES), key=lambda file: file.size)
    count = 0
    for index, total in enumerate(accumulate(file.size for file in ordered)):
        file = ordered[index]
        if full or not file.merged or file.size < SMALL_BYTES or total >= file.size * (FAN_IN - 1):
            count = index + 1
        if total >= 2 * FINISHED_BYTES:
            break
    return ordered[:count] if count > 1 else []


class _Moving:
    """Moves untagged rows to the partitions of their traces' refs."""

    def __init__(self, catalog: Catalog) -> None:
        self._volume = catalog.volume
        self._waiting: dict[str, list[pa.Table]] = defaultdict(list)
        self._bytes = 0
        self.written: list[DataFile] = []

    def take(self, piece: pa.Table, owners: Owners) -> pa.Table:
        """Returns the rows that stay."""
        homes = pa.array(owners.certain(piece), pa.string())
        for home in homes.unique().drop_null().to_pylist():
            rows = piece.filter(pc.equal(homes, home))
            self._waiting[home].append(rows)
            self._bytes += rows.get_total_buffer_size()
        if self._bytes > ROW_GROUP_BYTES:
            self.flush()
        return piece.filter(homes.is_null())

    def flush(self) -> None:
        for partition, tables in self._waiting.items():
            with Draft.open(self._volume, partition) as draft:
                for table in tables:
                    draft.write(table)
                self.written.append(draft.publish())
        self._waiting.clear()
        self._bytes = 0


def _stale(table: pa.Table, *, full: bool) -> pa.ChunkedArray:
    """Rows that have no facts count only in a `full` compaction, since any other may run in their burst."""
    # Facts from a later version stay, or two versions on one store would rewrite each other's for ever.
    older = pc.less(table["facts_version"], normalize.VERSION)
    return older if full else pc.and_(older, pc.not_equal(table["facts_version"], NO_FACTS))


def _refreshed(table: pa.Table, *, full: bool) -> pa.Table:
    stale = _stale(table, full=full).combine_chunks()
    if not stale.true_count:
        return table
    rows = table.filter(stale)
    facts = list(map(stored_facts, map(normalize.facts_of, records_of(rows)), sent_in(rows)))
    for name, values in (("facts", facts), ("facts_version", [normalize.VERSION] * len(facts))):
        column = SCHEMA.field(name)
        fresh = pc.replace_with_mask(table[name].combine_chunks(), stale, pa.array(values, column.type))
        table = table.set_column(SCHEMA.get_field_index(name), column, fresh)
    return table
