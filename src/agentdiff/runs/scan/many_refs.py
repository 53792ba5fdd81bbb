"""Reads the runs of hundreds of refs as one table. One by one, each would open every segment."""

from collections.abc import Iterable, Sequence

from agentdiff.model.table import RunTable
from agentdiff.runs.scan.losses import Losses
from agentdiff.runs.scan.reader import Reader
from agentdiff.runs.tables.stored_runs import table_of_runs
from agentdiff_collector.store import DataFile, partition_of
from agentdiff_collector.store.refusals import refusals
from agentdiff_collector.store.verify import set_aside


def runs_of_refs(reader: Reader, refs: Sequence[str]) -> tuple[RunTable, dict[str, tuple[str, ...]]]:
    """The runs in the order that they began, and what the store has lost of each ref that lost anything."""
    store, damaged = reader.store, reader.listing.damaged

    def read(files: list[DataFile]) -> tuple[RunTable, dict[str, tuple[str, ...]]]:
        parts = reader.parts(files, refs)
        has_losses = bool(_partitions_with_losses(reader))
        losses = {ref: Losses(store, ref, files, damaged) for ref in refs if has_losses}
        for ref, lost in losses.items():
            for part in parts:
                lost.mark(part, ref)
        said = {ref: lost.sentences() for ref, lost in losses.items()}
        return table_of_runs(parts, *refs), {ref: sentences for ref, sentences in said.items() if sentences}

    return reader.listing.read(read)


def with_losses(reader: Reader, refs: Iterable[str]) -> list[str]:
    """Those of `refs` that the store has lost records of. A ref that lost all is in no other listing."""
    partitions = _partitions_with_losses(reader)
    return [ref for ref in refs if partition_of(ref) in partitions] if partitions else []


def _partitions_with_losses(reader: Reader) -> set[str]:
    volume = reader.store.volume
    with reader.store.failing_to("read"):
        files = [*reader.listing.damaged, *set_aside(volume), *(refusal.file for refusal in refusals(volume))]
    return {file.partition for file in files}
