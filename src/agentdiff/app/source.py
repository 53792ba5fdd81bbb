"""The store as the web view and the MCP server see it. Comparisons are kept while it stays the same."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from agentdiff.api.cohorts import compare_stored
from agentdiff.api.question import Question
from agentdiff.api.reading import open_reader
from agentdiff.model.errors import AgentdiffError
from agentdiff.project.config import current_project
from agentdiff.report.html.page import Links, Page
from agentdiff.report.view import View
from agentdiff.runs.scan import Reader
from agentdiff_collector.store import DataFile, Store
from agentdiff_collector.store.layout import DAMAGED, REFUSED

_KEPT = 4
_SLOW_SECONDS = 10
_REUSE = 10
"""A slow comparison is shown for so many times what it took even if the store grows, and the page says so.
Otherwise a busy collector would make every click wait."""


class NotFound(AgentdiffError):
    """The address names something that is not in the store."""


@dataclass(frozen=True)
class _State:
    """All of a store that a comparison depends on."""

    files: frozenset[DataFile]
    losses: frozenset[str]

    @classmethod
    def of(cls, store: Store) -> "_State":
        with store.failing_to("read"):
            losses = [entry.key for folder in (DAMAGED, REFUSED) for entry in store.volume.entries(folder)]
        return cls(frozenset(store.files()), frozenset(losses))

    def has_only_grown_from(self, earlier: "_State") -> bool:
        growth: Counter[str] = Counter()
        for file in self.files ^ earlier.files:
            growth[file.partition] += file.rows if file in self.files else -file.rows
        return min(growth.values(), default=0) >= 0


@dataclass(frozen=True)
class Comparison:
    page: Page
    warnings: list[str]
    """What the page must say above all else: files that could not be read, or that it is out of date."""


@dataclass(frozen=True)
class _Kept:
    comparison: Comparison
    state: _State
    began: float
    reusable_until: float


class _Comparisons:
    def __init__(self) -> None:
        self._kept: dict[str, _Kept] = {}
        self._making = threading.Lock()

    def get(self, key: str, store: Store, make: Callable[[], Comparison]) -> Comparison:
        if usable := self._usable(key, _State.of(store)):
            return usable
        with self._making:
            # The state is read first, so that whatever arrives during the comparison makes it out of date.
            if usable := self._usable(key, state := _State.of(store)):
                return usable
            self._kept.pop(key, None)
            if len(self._kept) == _KEPT:
                del self._kept[next(iter(self._kept))]
            began, comparison = time.time(), make()
            took = time.time() - began
            self._kept[key] = _Kept(comparison, state, began, began + took * _REUSE * (took > _SLOW_SECONDS))
            return comparison

    def _usable(self, key: str, state: _State) -> Comparison | None:
        if (kept := self._kept.get(key)) is None:
            return None
        if kept.state == state:
            return kept.comparison
        if time.time() > kept.reusable_until or not state.has_only_grown_from(kept.state):
            return None
        began, until = (
            time.strftime("%H:%M:%S", time.gmtime(at)) for at in (kept.began, kept.reusable_until)
        )
        notice = (
            f"This comparison is out of date: it was made at {began} UTC, and the store has grown since. "
            f"Reload after {until} to make it again."
        )
        return Comparison(kept.comparison.page, [notice, *kept.comparison.warnings])


@dataclass(frozen=True, kw_only=True)
class Source:
    """A store, and how to read it."""

    store: str | None = None
    run_by: str | None = None
    task_by: str | None = None
    engine: str = "duckdb"
    sample: int = 0
    _comparisons: _Comparisons = field(default_factory=_Comparisons, init=False)

    def reader(self, attributes: Iterable[str] = ()) -> Reader:
        return open_reader(
            self.store,
            run_by=self.run_by,
            task_by=self.task_by,
            attributes=attributes,
            engine=self.engine,
            sample=self.sample,
        )

    def comparison(self, question: Question, links: Links) -> Comparison:
        reader, settings = self.reader(question.attributes), question.settings(current_project().settings())

        def make() -> Comparison:
            cohorts = question.cohorts(reader)
            view = View.of(
                compare_stored(reader, *cohorts, settings),
                show_values=True,
                cohorts=cohorts,
                rules=settings.arguments,
            )
            return Comparison(Page(view, links), reader.warnings)

        return self._comparisons.get(repr((question, settings, current_project().prices)), reader.store, make)
