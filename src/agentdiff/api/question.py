"""Which two cohorts of a store to compare, as the command line and the web view both ask it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from msgspec import structs

from agentdiff.diff import Settings
from agentdiff.model.errors import ComparisonError
from agentdiff.model.run import Cohort
from agentdiff.model.selection import Selection
from agentdiff.runs.scan import Reader


@dataclass(frozen=True, kw_only=True)
class Filter:
    """Conditions and times as the user wrote them."""

    where: Sequence[str] = ()
    since: str | None = None
    until: str | None = None

    def selection(self) -> Selection:
        return Selection.parse(self.where, since=self.since, until=self.until)


@dataclass(frozen=True, kw_only=True)
class Question:
    base: str
    head: str
    both: Filter = Filter()
    base_only: Filter = Filter()
    head_only: Filter = Filter()
    unpaired: bool = False
    stratify: Sequence[str] = ()
    cluster_by: str | None = None

    def settings(self, project: Settings) -> Settings:
        return replace(project, unpaired=self.unpaired, stratify=self.stratify, cluster_by=self.cluster_by)

    @property
    def attributes(self) -> list[str]:
        """What the reader must be asked for."""
        filters = self.both, self.base_only, self.head_only
        selected = [key for filter_ in filters for key in filter_.selection().attributes]
        return [*selected, *self.settings(Settings()).attributes]

    def cohorts(self, reader: Reader) -> tuple[Cohort, Cohort]:
        """Base and head. A side that has a filter of its own is labelled with it."""
        first, last = self.both.selection().period
        own = [side.selection().period for side in (self.base_only, self.head_only)]
        periods = [(max(first, start), min(last, end)) for start, end in own]
        base, head = reader.cohorts(self.base, self.head, periods=periods)
        return self._selected(base, self.base_only), self._selected(head, self.head_only)

    def _selected(self, whole: Cohort, own: Filter) -> Cohort:
        if not whole.runs and whole.lost:
            raise ComparisonError(f"no run of {whole.ref} can be read. {' '.join(whole.lost)}")
        if not whole.runs:
            raise ComparisonError(
                f"{whole.ref} has spans but no runs: none is a model request, a tool call or an agent. "
                "`agentdiff doctor` says why."
            )
        selection = own.selection()
        runs = selection.apply(self.both.selection().apply(whole)).runs
        return structs.replace(whole, runs=runs, label=str(selection) or None)
