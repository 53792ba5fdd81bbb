"""The way into a store: refs, runs and the records behind a run."""

import math
import os
from array import array
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property
from importlib.metadata import version
from typing import TypeVar

import msgspec
from msgspec.structs import asdict

from agentdiff.model.errors import AgentdiffError
from agentdiff.model.run import Cohort, Run
from agentdiff.model.settings import PriceOverrides
from agentdiff.project.refs import HOW_TO_FILL, RefSummary, resolve_ref
from agentdiff.runs.assemble import join_fragments
from agentdiff.runs.memory import without_collection
from agentdiff.runs.prices import priced
from agentdiff.runs.scan.ahead import reading_ahead
from agentdiff.runs.scan.cache import Entry, folder_of
from agentdiff.runs.scan.engine import Engine
from agentdiff.runs.scan.engine_choice import engine_named
from agentdiff.runs.scan.grouping import Request
from agentdiff.runs.scan.listing import Listing
from agentdiff.runs.scan.lookup import records_with_ids, summarize_refs
from agentdiff.runs.scan.products import RUNS, Product, Sharer, StoredRun
from agentdiff_collector.records import Record
from agentdiff_collector.store import DataFile, Store, partition_of

T = TypeVar("T")

_PRICED_AT_ONCE = 2000
_WORTH_A_PROCESS = 20_000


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
        engine: str = "duckdb",
        sample: int = 0,
    ) -> None:
        """With `sample`, a ref that has more records than that gives only a fair share of its runs."""
        self.store = Store.open(os.fspath(location))
        self.listing = Listing(self.store)
        self._request = Request.of(run_by, task_by, attributes)
        self._engine_name, self._sample = engine, sample
        self._prices = prices or {}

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
        return self._cohort(self.resolve(text))

    def _cohort(self, ref: str) -> Cohort:
        def read(files: list[DataFile]) -> Cohort:
            runs = [stored.run for stored in self.derive(files, RUNS, [ref])[0]]
            return Cohort(ref=ref, runs=runs, one_in=self._one_in(files, ref))

        return self.listing.read(read)

    def cohorts(self, base: str, head: str) -> tuple[Cohort, Cohort]:
        """Like `cohort` for each. Two large refs are assembled at the same time."""
        refs = self.resolve(base), self.resolve(head)
        if refs[0] == refs[1]:
            return (both := self._cohort(refs[0])), both
        together = self._engine_name == "duckdb" and self._are_slow_to_read(refs)
        options = {
            "location": self.store.location,
            "prices": self._prices,
            "attributes": self._request.attributes,
            "sample": self._sample,
            **asdict(self._request.options),
        }
        with reading_ahead(options, refs[1]) if together else nullcontext():
            first = self._cohort(refs[0])
        return first, self._cohort(refs[1])

    def runs(self, ref: str | None) -> list[Run]:
        """The runs of exactly this ref, or those without one."""
        return [stored.run for stored in self._stored_runs(ref)]

    def all_runs(self) -> list[Run]:
        def read(files: list[DataFile]) -> list[Run]:
            by_ref = self.derive(files, RUNS)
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
        self, files: Sequence[DataFile], product: Product[T], refs: Sequence[str | None] | None = None
    ) -> list[T]:
        """The product of each ref's runs, cached. By default, of every ref and of the runs without one."""
        if refs is None:
            refs = [*(summary.ref for summary in summarize_refs(self.store, files)), None]
        entries = {ref: self._entry(product.name, ref) for ref in refs}
        cached = {ref: entry.read(files) for ref, entry in entries.items()}
        missing = [ref for ref in refs if cached[ref] is None]
        located = self._engine.locate(files, missing) if missing and files else {}

        def of(ref: str | None) -> T:
            inputs = located.get(ref, [])
            if chunks := cached.pop(ref) or entries[ref].read(inputs):
                return product.decode(chunks)
            made = product.make(self._assemble(inputs, ref))
            entries[ref].write(product.encode(made), listing=files, inputs=inputs)
            return made

        with without_collection():
            return list(map(of, refs))

    def remembered(self, shape: type[T], make: Callable[[], T], *identity: object) -> T:
        """What `make` gives, which must follow from `identity` and the runs just read."""
        entry = self._entry(shape.__name__, *identity)
        if chunks := entry.read(self.listing.latest):
            return msgspec.json.decode(next(chunks), type=shape)
        made = make()
        entry.write([msgspec.json.encode(made)], listing=self.listing.latest, inputs=self.listing.latest)
        return made

    @cached_property
    def _engine(self) -> Engine:
        return engine_named(self._engine_name, self.store)

    def _entry(self, *identity: object) -> Entry:
        how = self._request, self._sample, self._engine_name, self._prices, version("genai-prices")
        return Entry(folder_of(self.store), *identity, *how)

    def _are_slow_to_read(self, refs: Iterable[str]) -> bool:
        files = self.store.files()
        return all(
            _records_of(ref, files) > _WORTH_A_PROCESS and not self._entry(RUNS.name, ref).is_current(files)
            for ref in refs
        )

    def _stored_runs(self, ref: str | None) -> list[StoredRun]:
        return self.listing.read(lambda files: self.derive(files, RUNS, [ref])[0])

    def _one_in(self, files: Sequence[DataFile], ref: str | None) -> int:
        return max(1, math.ceil(_records_of(ref, files) / self._sample)) if self._sample else 1

    def _assemble(self, files: Sequence[DataFile], ref: str | None) -> list[StoredRun]:
        if not files:
            return []
        request, sharer, fragments = replace(self._request, one_in=self._one_in(files, ref)), Sharer(), []
        for fragment in self._engine.fragments(files, ref, request):
            sharer.share(fragment.run.steps)
            fragments.append(fragment)
        own = [
            StoredRun(assembled.run, array("q", assembled.record_ids).tobytes())
            for assembled in join_fragments(fragments, request.options)
            if assembled.run.ref == ref
        ]
        del fragments
        # In slices, so that only a few runs are ever held both with and without their prices.
        for start in range(0, len(own), _PRICED_AT_ONCE):
            some = own[start : start + _PRICED_AT_ONCE]
            for stored, run in zip(some, priced([stored.run for stored in some], self._prices), strict=True):
                stored.run = run
        return own


def _records_of(ref: str | None, files: Sequence[DataFile]) -> int:
    home = partition_of(ref)
    return sum(file.rows for file in files if file.partition == home)
