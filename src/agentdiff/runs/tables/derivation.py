"""Brings the tables of some data files up to date, and does only the work that no one has done yet."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from agentdiff.model.table import Indices
from agentdiff.runs.tables.cache import SegmentCache, digest, mark_used, remove_if_unused
from agentdiff.runs.tables.derive import Job
from agentdiff.runs.tables.engines import Engine
from agentdiff.runs.tables.grouping import Request
from agentdiff.runs.tables.links import linked_across
from agentdiff.runs.tables.segment import DamagedTable, Segment
from agentdiff.runs.tables.stored_runs import StoredRuns
from agentdiff_collector.normalize.outcomes import EVALUATION_EVENT, RESULT_EVENT
from agentdiff_collector.store import DataFile, Store
from agentdiff_collector.store.catalog import GRACE_SECONDS
from agentdiff_collector.store.owners import distinct_trace_ids
from agentdiff_collector.store.parquet import pieces
from agentdiff_collector.store.volume import in_parallel

Progress = Callable[[int, int], object]
"""Is told the records assembled so far, and the records in all."""

SHARED_ROWS = 20_000
"""Smaller files share a segment of up to this many records, since each segment takes time to open."""

_TINY_ROWS = 2000
_MOST_TINY_SEGMENTS = 32
_DAY_NS = 86_400 * 10**9


class Derivation:
    """Works from one listing of the store's live files."""

    def __init__(
        self, store: Store, files: Sequence[DataFile], request: Request, engine: Engine, progress: Progress
    ) -> None:
        self._store, self._request, self._engine, self._progress = store, request, engine, progress
        self._live = {file.key: file for file in files}
        self._cache = SegmentCache(store, request)

    def runs_in(self, wanted: Sequence[DataFile]) -> list[StoredRuns]:
        """The parts that hold every run with a record in `wanted`, whole. They may hold other runs too."""
        damaged: list[str] = []
        while wanted:
            try:
                return self._runs_in(wanted)
            except DamagedTable as damage:
                # Once is damage, or a cache that was emptied. Again and again is a failing disk.
                damaged.append(damage.segment.name)
                if damaged.count(damage.segment.name) > 2:
                    raise OSError(str(damage)) from None
                damage.segment.remove()
        return []

    def _runs_in(self, wanted: Sequence[DataFile]) -> list[StoredRuns]:
        keys, near = {file.key for file in wanted}, self._near(wanted)
        existing = self._cache.segments(self._live)
        segments = self._covering([each for each in existing if not each.about.is_partial], near)
        covered = {key for segment in segments for key in segment.about.files}
        missing = [self._live[key] for key in near - covered]
        own = [file for file in missing if file.key in keys]
        own += self._bearing_on(wanted, [file for file in missing if file.key not in keys])
        tiny = [segment for segment in segments if self._rows(segment) < _TINY_ROWS]
        if len(tiny) > _MOST_TINY_SEGMENTS:
            segments = [segment for segment in segments if self._rows(segment) >= _TINY_ROWS]
            own += [file for segment in tiny for file in self._files(segment)]
        segments += self._derive([self._job(files) for files in _packed(own)], existing)
        segments.sort(key=lambda segment: (max(file.last_ns for file in self._files(segment)), segment.name))

        is_wanted = np.array([not keys.isdisjoint(segment.about.files) for segment in segments])
        at, unit, group = linked_across(segments) if len(segments) > 1 else [np.zeros(0, dtype=np.int64)] * 3
        joined = self._derive(list(self._joining_jobs(segments, is_wanted, at, unit, group)), existing)
        mark_used([*segments, *joined])
        return [
            *(
                StoredRuns(segments[number], self._files(segments[number]), unit[at == number])
                for number in np.flatnonzero(is_wanted).tolist()
            ),
            *(StoredRuns(segment, self._files(segment), unit[:0]) for segment in joined),
        ]

    def _near(self, wanted: Sequence[DataFile]) -> set[str]:
        """The keys of the files that may hold more of the same runs.

        The partition is only a hint: a trace can cross into a service that was built from another commit.
        """
        first, last = min(file.first_ns for file in wanted), max(file.last_ns for file in wanted)
        homes = {file.partition for file in wanted}
        return {
            key
            for key, file in self._live.items()
            if file.unassigned or file.partition in homes or file.overlaps(first - _DAY_NS, last + _DAY_NS)
        }

    def _covering(self, segments: list[Segment], near: set[str]) -> list[Segment]:
        """Of the segments that hold a near file, the largest that have no file in common."""
        chosen: list[Segment] = []
        covered: set[str] = set()
        for segment in sorted(segments, key=lambda each: (-self._rows(each), each.name)):
            if not covered.isdisjoint(segment.about.files):
                remove_if_unused(segment.folder, GRACE_SECONDS)
            elif not near.isdisjoint(segment.about.files):
                chosen.append(segment)
                covered.update(segment.about.files)
        return chosen

    def _bearing_on(self, wanted: Sequence[DataFile], others: list[DataFile]) -> list[DataFile]:
        """Those of `others` that have one of the same traces, or an evaluation with no trace and no ref."""
        if not others:
            return []
        volume, homes = self._store.volume, {file.partition for file in wanted if not file.unassigned}
        ours = distinct_trace_ids(piece for file in wanted for piece in pieces(volume, file, ["trace_id"]))
        theirs = in_parallel(lambda file: distinct_trace_ids(pieces(volume, file, ["trace_id"])), others)
        holder = np.repeat(np.arange(len(others)), [len(ids) for ids in theirs])
        sharing = set(holder[pc.is_in(pa.chunked_array(theirs), ours).to_numpy()].tolist())

        def has_unlinked_evaluation(file: DataFile) -> bool:
            unlinked = pc.field("trace_id").is_null() & pc.field("name").isin(
                [EVALUATION_EVENT, RESULT_EVENT]
            )
            return any(len(piece.filter(unlinked)) for piece in pieces(volume, file, ["trace_id", "name"]))

        return [
            file
            for at, file in enumerate(others)
            if at in sharing or file.partition in homes or (file.unassigned and has_unlinked_evaluation(file))
        ]

    def _joining_jobs(
        self, segments: list[Segment], is_wanted: Indices, at: Indices, unit: Indices, group: Indices
    ) -> Iterator[Job]:
        """Linked units go with the newest of their segments, so that new files leave the older jobs alone."""
        if not len(group):
            return
        newest = np.zeros(int(group.max()) + 1, dtype=np.int64)
        np.maximum.at(newest, group, at)
        home = newest[group]
        for number in np.unique(home[is_wanted[at]]).tolist():
            units: dict[DataFile, frozenset[str]] = {}
            for source in np.unique(at[home == number]).tolist():
                names = segments[source].read("links", "unit").take(unit[(home == number) & (at == source)])
                units |= dict.fromkeys(self._files(segments[source]), frozenset(names.to_pylist()))
            yield self._job(list(units), tuple(units.values()))

    def _job(self, files: list[DataFile], units: tuple[frozenset[str], ...] | None = None) -> Job:
        identity = [f"{file.key} {file.size}" for file in files]
        identity += [name for names in dict.fromkeys(units or ()) for name in ("", *sorted(names))]
        return Job(
            location=self._store.location,
            request=self._request,
            name=digest(identity),
            files=tuple(files),
            units=units,
        )

    def _derive(self, jobs: list[Job], existing: list[Segment]) -> list[Segment]:
        made = {segment.name: segment for segment in existing}
        if due := [job for job in jobs if job.name not in made]:
            done, total = 0, sum(job.rows for job in due)
            self._progress(done, total)
            for job, tables in self._engine(self._store, due):
                made[job.name] = self._cache.add(job, tables)
                self._progress(done := done + job.rows, total)
        return [made[job.name] for job in jobs]

    def _files(self, segment: Segment) -> list[DataFile]:
        return [self._live[key] for key in segment.about.files]

    def _rows(self, segment: Segment) -> int:
        return sum(file.rows for file in self._files(segment))


def _packed(files: Iterable[DataFile]) -> list[list[DataFile]]:
    """A large file alone, and small ones together."""
    packs: list[list[DataFile]] = []
    shared: list[DataFile] = []
    rows = 0
    for file in sorted(files, key=lambda file: (file.partition, file.first_ns, file.key)):
        if file.rows >= SHARED_ROWS // 2:
            packs.append([file])
            continue
        if not shared or rows + file.rows > SHARED_ROWS:
            packs.append(shared := [])
            rows = 0
        shared.append(file)
        rows += file.rows
    return packs
