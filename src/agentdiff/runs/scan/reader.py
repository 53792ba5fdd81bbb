"""The way into a store: refs, runs and the records behind a run."""

import math
import os
from collections.abc import Iterable, Sequence
from functools import cached_property

from msgspec.structs import replace

from agentdiff.model.errors import AgentdiffError
from agentdiff.model.run import Cohort, Run
from agentdiff.model.settings import PriceOverrides
from agentdiff.model.table import RunTable
from agentdiff.project.refs import HOW_TO_FILL, RefSummary, resolve_ref
from agentdiff.runs.memory import without_collection
from agentdiff.runs.scan.database import open_database, rows_in
from agentdiff.runs.scan.listing import Listing
from agentdiff.runs.scan.losses import Losses
from agentdiff.runs.scan.records import RunRecords
from agentdiff.runs.scan.sampling import sampled
from agentdiff.runs.tables.derivation import Derivation, Progress
from agentdiff.runs.tables.engines import Engine, engine_named
from agentdiff.runs.tables.grouping import Request
from agentdiff.runs.tables.own_prices import join_prices
from agentdiff.runs.tables.stored_runs import StoredRuns, table_of_runs
from agentdiff_collector.records import Record
from agentdiff_collector.store import DataFile, Store, partition_of

ALL_TIME = (0.0, math.inf)


class Reader:
    """Each call sees the store as it is at that moment."""

    def __init__(
        self,
        location: str | os.PathLike[str],
        *,
        prices: PriceOverrides | None = None,
        run_by: str | None = None,
        task_by: str | None = None,
        attributes: Iterable[str] = (),
        engine: str | Engine = "duckdb",
        sample: int = 0,
        progress: Progress = lambda done, total: None,
    ) -> None:
        """With `sample`, a cohort whose ref has more records than that holds only a share of its runs."""
        self.store = Store.open(os.fspath(location))
        self.listing = Listing(self.store)
        self.progress = progress
        self._request = Request.of(run_by, task_by, attributes)
        self._prices = prices
        self._chosen_engine, self._sample = engine, sample
        self._latest: tuple[Sequence[DataFile], Sequence[str | None], list[StoredRuns]] = (), (), []
        """The listing, the refs and the parts of the runs read last, whose records are often wanted next."""

    @property
    def warnings(self) -> list[str]:
        return [
            f"{file.path} is damaged ({fault}), so its records are left out. See `agentdiff store verify`."
            for file, fault in self.listing.damaged.items()
        ]

    def require_data(self) -> None:
        """Refuse an empty store, saying how to fill it."""
        if not self.store.files():
            raise AgentdiffError(f"the store at {self.store.location} is empty. {HOW_TO_FILL}")

    def refs(self) -> list[RefSummary]:
        """Newest first. A record that was sent twice counts twice until the store is compacted."""

        def summarize(files: list[DataFile]) -> list[RefSummary]:
            with open_database(self.store) as database:
                found = database.execute(
                    f"""SELECT ref, count(*), min(start_ns), max(start_ns) AS last
                    FROM {rows_in(self.store, files)} WHERE ref IS NOT NULL
                    GROUP BY ref ORDER BY last DESC, ref"""
                )
                return [RefSummary(*row) for row in found.fetchall()]

        return self.listing.read(lambda files: summarize(files) if files else [])

    def resolve(self, text: str) -> str:
        """The stored ref that `text` names."""
        if partition_of(text) in {file.partition for file in self.store.files()}:
            return text
        self.require_data()
        return resolve_ref(text, self.refs())

    def cohort(self, text: str) -> Cohort:
        """The ref's runs, as a list."""
        [cohort] = self.cohorts(text)
        with without_collection():
            return replace(cohort, runs=list(cohort.runs))

    def cohorts(self, *texts: str, periods: Sequence[tuple[float, float]] = ()) -> list[Cohort]:
        """The runs of each ref, as a `RunTable`. With `periods`, each lists only the losses in its own."""
        refs = list(map(self.resolve, texts))

        def read(files: list[DataFile]) -> list[Cohort]:
            tables, losses = self._tables(files, refs)
            largest = max(sum(file.rows for file in _files_of(files, [ref])) for ref in refs)
            one_in = max(1, math.ceil(largest / self._sample)) if self._sample else 1
            sides = zip(refs, sampled(tables, one_in), losses, periods or [ALL_TIME] * len(refs), strict=True)
            return [
                Cohort(ref=ref, runs=runs, one_in=one_in, lost=lost.sentences(*period))
                for ref, runs, lost, period in sides
            ]

        return self.listing.read(read)

    def table(self, ref: str | None) -> RunTable:
        """The runs of exactly this ref, or those without one, in the order that they began."""
        return self.listing.read(lambda files: self._tables(files, [ref])[0][0])

    def runs(self, ref: str | None) -> list[Run]:
        """Like `table`, with every run built."""
        with without_collection():
            return list(self.table(ref))

    def all_runs(self) -> list[Run]:
        with without_collection():
            return list(self._whole_table())

    def lost(self, ref: str, since_ns: int = 0) -> tuple[str, ...]:
        """`Cohort.lost`, for runs that have been read already."""
        return Losses(self.store, ref, self.store.files(), self.listing.damaged).sentences(since_ns)

    def find_run(self, text: str, ref: str | None = None) -> Run:
        """The run with this key, run id or trace id, or whose one of those starts so."""
        self.require_data()
        runs = self._whole_table() if ref is None else self.table(ref)
        found = _named(runs, text)
        if not len(found):
            raise AgentdiffError(
                f"no run has the key, run id or trace id '{text}'. `agentdiff runs` lists them."
            )
        if len(found) > 1:
            keys = ", ".join(found[:5].column("key").tolist())
            raise AgentdiffError(f"'{text}' names {len(found)} runs. Give the key of one, such as {keys}.")
        return found[0]

    def records(self, run: Run) -> list[Record]:
        """The run's spans and log records, whole, in order of time."""
        return list(self.open_records(run))

    def open_records(self, run: Run) -> RunRecords:
        def read(files: list[DataFile]) -> RunRecords:
            listed, refs, parts = self._latest
            for part in parts if files == listed and run.ref in refs else self.parts(files, [run.ref]):
                if ids := part.record_ids(run.key):
                    return RunRecords(self.store, part.files, ids)
            return RunRecords(self.store, [], [])

        return self.listing.read(read)

    def derive(self, since: float = 0) -> None:
        """Bring up to date the tables of the files written since that time, so that no reader has to wait."""
        self.listing.read(
            lambda files: self._derive(files, [file for file in files if file.modified >= since])
        )

    def parts(self, files: Sequence[DataFile], refs: Sequence[str | None] | None = None) -> list[StoredRuns]:
        """The derived tables that hold the runs of `refs`, or all runs. What is missing is derived now."""
        parts = self._derive(files, files if refs is None else _files_of(files, refs))
        if self._prices:
            for part in parts:
                join_prices(part, self._prices)
        return parts

    @cached_property
    def _engine(self) -> Engine:
        chosen = self._chosen_engine
        return engine_named(chosen) if isinstance(chosen, str) else chosen

    def _derive(self, files: Sequence[DataFile], wanted: Sequence[DataFile]) -> list[StoredRuns]:
        return Derivation(self.store, files, self._request, self._engine, self.progress).runs_in(wanted)

    def _tables(
        self, files: Sequence[DataFile], refs: Sequence[str | None]
    ) -> tuple[list[RunTable], list[Losses]]:
        parts = self.parts(files, refs)
        self._latest = files, refs, parts
        losses = [Losses(self.store, ref, files, self.listing.damaged) for ref in refs]
        for ref, lost in zip(refs, losses, strict=True):
            for part in parts:
                lost.mark(part, ref)
        return [table_of_runs(parts, ref) for ref in refs], losses

    def _whole_table(self) -> RunTable:
        return self.listing.read(lambda files: table_of_runs(self.parts(files)))


def _files_of(files: Sequence[DataFile], refs: Sequence[str | None]) -> list[DataFile]:
    """Every run of a ref has a record in one of these."""
    homes = {partition_of(ref) for ref in refs if ref is not None}
    return [file for file in files if file.partition in homes or (file.unassigned and None in refs)]


def _named(runs: RunTable, text: str) -> RunTable:
    if (found := runs.column("key").test(text.__eq__)).any():
        return runs.take(found)
    run_ids, trace_ids = runs.column("run_id"), runs.column("trace_ids")
    found = run_ids.test(text.__eq__) | trace_ids.test(lambda ids: text.lower() in ids)
    if text and not found.any():
        found = trace_ids.test(lambda ids: any(each.startswith(text) for each in ids))
        for names in (runs.column("key"), run_ids):
            found |= names.test(lambda name: name.startswith(text))
    return runs.take(found)
