"""Retention: which records a policy lets go."""

import time
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from agentdiff_collector.errors import Unavailable
from agentdiff_collector.store.erase import Erased, erase
from agentdiff_collector.store.layout import SECOND_NS, DataFile, partition_of
from agentdiff_collector.store.parquet import Damaged, pieces
from agentdiff_collector.store.selection import NOTHING, Selection, ended_before, of_partitions
from agentdiff_collector.store.store import Store

_ROUNDS = 8
_SAMPLES = 200


@dataclass(frozen=True, kw_only=True)
class Policy:
    """A record goes if any one limit says so."""

    older_than: timedelta | None = None
    max_size: int | None = None
    keep_refs: int | None = None
    protected_refs: tuple[str, ...] = ()


@dataclass
class Pruned(Erased):
    refs: list[str] = field(default_factory=list)
    """Those dropped for not being among the newest."""
    size_left: int = 0


def prune(store: Store, policy: Policy, *, dry_run: bool = False) -> Pruned:
    pruned = Pruned()
    pruning = _Pruning(store, policy, pruned)
    if policy.max_size is not None and not dry_run:
        pruning.compact_if_there_is_room()
    before = pruning.size()
    for round_ in range(_ROUNDS):
        pruned.add(erase(store, partial(pruning.choose, margin=2**round_), dry_run=dry_run))
        pruned.size_left = before - pruned.size if dry_run else pruning.size()
        # What a record takes up is only estimated, and traces are kept whole, so a round can fall short.
        if dry_run or policy.max_size is None or pruned.size_left <= policy.max_size or pruning.exhausted:
            break
    return pruned


class _Pruning:
    def __init__(self, store: Store, policy: Policy, pruned: Pruned) -> None:
        self._store, self._volume, self._policy, self._pruned = store, store.volume, policy, pruned
        self._protected = {partition_of(ref) for ref in policy.protected_refs}
        self.exhausted = False

    def compact_if_there_is_room(self) -> None:
        # Small files are mostly overhead, and no record should be deleted to pay for that.
        with suppress(Unavailable):
            self._store.compact()

    def size(self) -> int:
        with self._store.failing_to("read"):
            return sum(file.size for file in self._store.catalog.listing().live)

    def choose(self, files: list[DataFile], margin: int) -> Selection:
        policy, selection = self._policy, NOTHING
        if policy.keep_refs is not None:
            selection |= of_partitions(self._volume, files, self._older_refs(files, policy.keep_refs))
        if policy.older_than is not None:
            age_ns = int(policy.older_than.total_seconds() * SECOND_NS)
            selection |= ended_before(self._volume, files, time.time_ns() - age_ns)
        protected = of_partitions(self._volume, files, self._protected)
        if policy.max_size is not None:
            left = [file for file in files if not (selection - protected).of_file(file)]
            excess = sum(file.size for file in left) - policy.max_size
            if excess > 0:
                loose = [file for file in left if file.partition not in self._protected]
                selection |= ended_before(self._volume, files, self._time_that_frees(loose, excess * margin))
        return selection - protected

    def _older_refs(self, files: list[DataFile], keep: int) -> set[str]:
        tagged = (file for file in files if not file.unassigned and file.partition not in self._protected)
        newest: dict[str, DataFile] = {}
        for file in sorted(tagged, key=lambda file: (file.last_ns, file.modified), reverse=True):
            newest.setdefault(file.partition, file)
        older = sorted(newest, key=lambda name: self._ends(newest[name])[0], reverse=True)[keep:]
        for partition in older:
            self._pruned.refs.append(self._ref([file for file in files if file.partition == partition]))
        return set(older)

    def _ends(self, file: DataFile) -> list[int]:
        """An even sample of the times at which the file's records ended, from the last one back."""
        try:
            table = pa.concat_tables(pieces(self._volume, file, ["start_ns", "end_ns"]))
        except Damaged:
            return [file.last_ns]
        ends = pc.max_element_wise(table["start_ns"], table["end_ns"]).sort("descending")
        return list(ends[:: 1 + len(ends) // _SAMPLES].to_pylist())

    def _ref(self, files: list[DataFile]) -> str:
        for file in files:
            with suppress(Damaged):
                for piece in pieces(self._volume, file, ["ref"]):
                    if len(refs := piece["ref"].drop_null()):
                        return str(refs[0])
        return files[0].partition

    def _time_that_frees(self, files: list[DataFile], wanted: int) -> int:
        weighted = []
        for file in files:
            sample = self._ends(file)
            weighted += [(end, file.size / len(sample)) for end in sample]
        freed = 0.0
        for end, size in sorted(weighted):
            freed += size
            if freed >= wanted:
                return end + 1
        self.exhausted = True
        return max(weighted, default=(-1, 0))[0] + 1
