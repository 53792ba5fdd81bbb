"""What a store is known to have lost: the records of damaged files, and batches that a collector refused."""

from collections.abc import Iterable, Sequence

import numpy as np

from agentdiff.model.numbers import plural
from agentdiff.model.run import LOST_BY_STORE
from agentdiff.model.table import RunTable
from agentdiff.runs.tables.stored_runs import StoredRuns
from agentdiff_collector.store import DataFile, Store, partition_of
from agentdiff_collector.store.refusals import Refusal, refusals
from agentdiff_collector.store.verify import set_aside


class Losses:
    """The losses that may be of one ref."""

    def __init__(
        self, store: Store, ref: str | None, live: Sequence[DataFile], damaged: Iterable[DataFile]
    ) -> None:
        home = partition_of(ref)
        own = [file for file in live if (file.unassigned if ref is None else file.partition == home)]

        def may_be_ours(lost: DataFile) -> bool:
            return lost.partition == home or (
                lost.unassigned and any(file.overlaps(lost.first_ns, lost.last_ns) for file in own)
            )

        with store.failing_to("read"):
            self._set_aside = list(filter(may_be_ours, set_aside(store.volume)))
            self._refusals = [refusal for refusal in refusals(store.volume) if may_be_ours(refusal.file)]
        self._damaged = list(filter(may_be_ours, damaged))

    def mark(self, part: StoredRuns, ref: str | None) -> None:
        """Mark as incomplete the ref's runs that were under way at the time of a loss."""
        losses = [*(Refusal(file, "") for file in (*self._damaged, *self._set_aside)), *self._refusals]
        if not losses:
            return
        runs = RunTable([part])
        start, repeats = np.nan_to_num(runs.numbers("start_ns")), runs.column("repeat")
        # A conversation's duration leaves out the time between its turns, so its steps say when it ended.
        end = start + np.nan_to_num(runs.numbers("duration_ms")) * 1e6
        np.fmax.at(end, (steps := runs.steps()).run, steps.numbers("start_ns"))
        touched = np.zeros(len(runs), dtype=bool)
        for loss in losses:
            touched |= (
                (start <= loss.file.last_ns) & (end >= loss.file.first_ns) & repeats.test(loss.may_be_from)
            )
        part.mark_incomplete(
            np.flatnonzero(touched & runs.column("ref").test(lambda own: own == ref)), LOST_BY_STORE
        )

    def sentences(self, first_ns: float = 0, last_ns: float = float("inf")) -> tuple[str, ...]:
        """What was lost between these times, for `Cohort.lost`."""
        damaged, moved, refused = (
            [file for file in files if file.first_ns <= last_ns and first_ns <= file.last_ns]
            for files in (self._damaged, self._set_aside, [refusal.file for refusal in self._refusals])
        )
        said = []
        if damaged:
            said.append(f"{_records_in(damaged)} could not be read. See `agentdiff store verify`.")
        if moved:
            said.append(
                f"Up to {_records_in(moved)} are in the store's damaged/ folder. "
                "Empty it once they are restored or given up."
            )
        if refused:
            said.append(
                f"The collector refused records at least {plural(len(refused), 'time')}, and the store's "
                "refused/ folder says why. Empty it once they are sent again or given up."
            )
        return tuple(said)


def _records_in(files: Sequence[DataFile]) -> str:
    return f"{plural(sum(file.rows for file in files), 'record')} in {plural(len(files), 'damaged file')}"
