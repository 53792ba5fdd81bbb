"""The way into a store: refs, runs and the records behind a run."""

import gc
import os
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from importlib.metadata import version
from typing import TypeVar

import msgspec

from agentdiff.assemble import Options, join_fragments
from agentdiff.config.file import read_config
from agentdiff.config.location import store_location
from agentdiff.config.prices import read_prices
from agentdiff.errors import AgentdiffError
from agentdiff.model import Cohort, Run
from agentdiff.pricing import priced
from agentdiff.scan.cache import Entry
from agentdiff.scan.engine import Engine, engine_named
from agentdiff.scan.grouping import Request
from agentdiff.scan.listing import Listing
from agentdiff.scan.lookup import records_with_ids, summarize_refs
from agentdiff.scan.refs import HOW_TO_FILL, RefSummary, resolve_ref
from agentdiff_collector.records import Record
from agentdiff_collector.store import DataFile, Store, partition_of

T = TypeVar("T")


class StoredRun(msgspec.Struct, array_like=True, gc=False):
    run: Run
    packed_ids: bytes

    @property
    def record_ids(self) -> Sequence[int]:
        return array("q", self.packed_ids)


class Reader:
    """Each call sees the store as it is at that moment."""

    def __init__(
        self,
        store: str | os.PathLike[str] | None = None,
        *,
        run_by: str | None = None,
        task_by: str | None = None,
        attributes: Iterable[str] = (),
        engine: str = "duckdb",
    ) -> None:
        self.store = Store.open(store_location(store))
        self.listing = Listing(self.store)
        wanted = {*attributes, *(key for key in (run_by, task_by) if key)}
        self._request = Request(
            options=Options(run_by=run_by, task_by=task_by), attributes=tuple(sorted(wanted))
        )
        self._engine_name = engine
        self._prices = read_prices(read_config())

    @property
    def warnings(self) -> list[str]:
        return [
            f"{path} is damaged ({fault}), so its records are left out. See `agentdiff store verify`."
            for path, fault in self.listing.damaged.items()
        ]

    def require_data(self) -> None:
        """Refuse an empty store, saying how to fill it."""
        if not self.store.files():
            raise AgentdiffError(f"the store at {self.store.location} is empty. {HOW_TO_FILL}")

    def refs(self) -> list[RefSummary]:
        """Newest first."""
        return self.listing.read(lambda files: summarize_refs(self.store, files))

    def resolve(self, text: str) -> str:
        """The stored ref that `text` names."""
        if partition_of(text) in {file.partition for file in self.store.files()}:
            return text
        self.require_data()
        return resolve_ref(text, self.refs())

    def cohort(self, text: str) -> Cohort:
        ref = self.resolve(text)
        return Cohort(ref=ref, runs=self.runs(ref))

    def runs(self, ref: str | None) -> list[Run]:
        """The runs of exactly this ref, or those without one."""
        return [stored.run for stored in self._stored_runs(ref)]

    def all_runs(self) -> list[Run]:
        def read(files: list[DataFile]) -> list[Run]:
            by_ref = self.derive(files, "runs", list[StoredRun], list)
            return [stored.run for runs in by_ref for stored in runs]

        return self.listing.read(read)

    def find_run(self, text: str, ref: str | None = None) -> Run:
        """The run with this key, run id or trace id, or whose one of those starts so."""
        self.require_data()
        runs = self.all_runs() if ref is None else self.runs(ref)
        found = [run for run in runs if text == run.key]
        found = found or [run for run in runs if text == run.run_id or text.lower() in run.trace_ids]
        found = found or [
            run
            for run in runs
            if text and any(name.startswith(text) for name in (run.key, run.run_id, *run.trace_ids))
        ]
        if not found:
            raise AgentdiffError(
                f"no run has the key, run id or trace id '{text}'. `agentdiff runs` lists them."
            )
        if len(found) > 1:
            keys = ", ".join(run.key for run in found[:5])
            raise AgentdiffError(f"'{text}' names {len(found)} runs. Give the key of one, such as {keys}.")
        return found[0]

    def records(self, run: Run) -> list[Record]:
        """The run's spans and log records, whole, in order of time."""
        ids = [
            i for stored in self._stored_runs(run.ref) if stored.run.key == run.key for i in stored.record_ids
        ]
        return self.listing.read(lambda files: records_with_ids(self.store, files, run.trace_ids, ids))

    def derive(
        self,
        files: Sequence[DataFile],
        product: str,
        shape: type[T],
        make: Callable[[list[StoredRun]], T],
        refs: Sequence[str | None] | None = None,
    ) -> list[T]:
        """What `make` gives for the runs of each ref (by default, all), cached under the name `product`."""
        if refs is None:
            refs = [*(summary.ref for summary in summarize_refs(self.store, files)), None]
        identity = product, self._request, self._engine_name, self._prices, version("genai-prices")
        entries = {ref: Entry(self.store.cache_dir, ref, *identity) for ref in refs}
        contents = {ref: entry.read(files) for ref, entry in entries.items()}
        missing = [ref for ref, content in contents.items() if content is None]
        located = self._engine.locate(files, missing) if missing and files else {}
        results = []
        for ref in refs:
            inputs = located.get(ref, [])
            content = contents.pop(ref) or entries[ref].read(inputs)
            with _without_collection():
                if content is not None:
                    results.append(msgspec.json.decode(content, type=shape))
                    continue
                results.append(make(self._assemble(inputs, ref)))
            if files:
                entries[ref].write(msgspec.json.encode(results[-1]), listing=files, inputs=inputs)
        return results

    @cached_property
    def _engine(self) -> Engine:
        return engine_named(self._engine_name, self.store)

    def _stored_runs(self, ref: str | None) -> list[StoredRun]:
        return self.listing.read(lambda files: self.derive(files, "runs", list[StoredRun], list, [ref])[0])

    def _assemble(self, files: Sequence[DataFile], ref: str | None) -> list[StoredRun]:
        if not files:
            return []
        joined = join_fragments(
            list(self._engine.fragments(files, ref, self._request)), self._request.options
        )
        own = [assembled for assembled in joined if assembled.run.ref == ref]
        runs = priced([assembled.run for assembled in own], self._prices)
        return [StoredRun(run, array("q", a.record_ids).tobytes()) for run, a in zip(runs, own, strict=True)]


@contextmanager
def _without_collection() -> Iterator[None]:
    """Reading builds millions of lasting objects, and the cycle collector would visit each many times."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()
