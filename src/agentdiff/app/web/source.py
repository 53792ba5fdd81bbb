"""The store as the pages see it, with the latest comparisons and runs kept in memory."""

import threading
import time
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Generic, TypeVar

from agentdiff.api.cohorts import compare
from agentdiff.app.web.addresses import Query
from agentdiff.model.errors import AgentdiffError
from agentdiff.project.config import current_project
from agentdiff.report.html.page import Page
from agentdiff.report.view import View
from agentdiff.runs.scan import Reader, RefSummary
from agentdiff.runs.scan.products import Product
from agentdiff_collector.store import DataFile

T = TypeVar("T")

_SLOW_SECONDS = 1
_REUSE = 10
"""A slow result is reused for so many times what it took, even if the store has grown. Otherwise a busy
collector would make every click wait."""


class NotFound(AgentdiffError):
    """The address names something that is not in the store."""


@dataclass(frozen=True)
class _Kept(Generic[T]):
    value: T
    files: frozenset[str]
    good_until: float
    damaged: dict[str, str]
    """The files that could not be read for it, which each page made from it names again."""


class _Memo(Generic[T]):
    def __init__(self, size: int) -> None:
        self._size = size
        self._kept: dict[Hashable, _Kept[T]] = {}
        self._making = threading.Lock()

    def get(self, key: Hashable, reader: Reader, make: Callable[[], T]) -> T:
        files = frozenset(file.path for file in reader.store.files())
        if kept := self._current(key, files, reader):
            return kept.value
        with self._making:
            if kept := self._current(key, files, reader):
                return kept.value
            self._kept.pop(key, None)
            if len(self._kept) == self._size:
                del self._kept[next(iter(self._kept))]
            started = time.monotonic()
            value = make()
            took = time.monotonic() - started
            self._kept[key] = _Kept(
                value,
                files,
                started + took * _REUSE if took > _SLOW_SECONDS else 0,
                dict(reader.listing.damaged),
            )
            return value

    def _current(self, key: Hashable, files: frozenset[str], reader: Reader) -> _Kept[T] | None:
        kept = self._kept.get(key)
        if kept is None or (kept.files != files and time.monotonic() > kept.good_until):
            return None
        reader.listing.damaged.update(kept.damaged)
        return kept


class _RememberingReader(Reader):
    """Changing a filter, or opening a run, does not read the ref again."""

    def __init__(self, memo: _Memo[list[Any]], store: str | None, **options: Any) -> None:
        project = current_project()
        super().__init__(project.store_location(store), prices=project.prices, **options)
        self._memo, self._options = memo, options

    def derive(
        self, files: Sequence[DataFile], product: Product[T], refs: Sequence[str | None] | None = None
    ) -> list[T]:
        make = partial(super().derive, files, product, refs)
        return self._memo.get(repr((product.name, refs, self._options)), self, make)


@dataclass(frozen=True, kw_only=True)
class Source:
    """A store, and how to read it."""

    store: str | None = None
    run_by: str | None = None
    task_by: str | None = None
    engine: str = "duckdb"
    sample: int = 0
    _runs: _Memo[list[Any]] = field(default_factory=lambda: _Memo(4), init=False)
    _pages: _Memo[Page] = field(default_factory=lambda: _Memo(4), init=False)
    _refs: _Memo[list[RefSummary]] = field(default_factory=lambda: _Memo(1), init=False)

    def refs(self, reader: Reader) -> list[RefSummary]:
        return self._refs.get(None, reader, reader.refs)

    def reader(self, attributes: Iterable[str] = ()) -> Reader:
        options = {
            "run_by": self.run_by,
            "task_by": self.task_by,
            "engine": self.engine,
            "sample": self.sample,
        }
        return _RememberingReader(self._runs, self.store, attributes=sorted(attributes), **options)

    def comparison(self, query: Query) -> tuple[Reader, Page]:
        question = query.question()
        reader, settings = self.reader(question.attributes), question.settings(current_project().settings())

        def make() -> Page:
            cohorts = question.cohorts(reader)
            report = compare(*cohorts, settings=settings)
            return Page(View.of(report, show_values=True, cohorts=cohorts, rules=settings.arguments), query)

        return reader, self._pages.get(repr((question, settings)), reader, make)
