"""Reads a whole store against its checksums, and sets damaged files aside."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace

import pyarrow as pa

from agentdiff_collector.store.layout import DAMAGED, RECORDS, DataFile, data_file
from agentdiff_collector.store.parquet import Damaged, Draft, damage_in, opened
from agentdiff_collector.store.store import Store
from agentdiff_collector.store.volume import Volume


@dataclass
class Verified:
    sound: list[DataFile] = field(default_factory=list)
    damaged: list[Damaged] = field(default_factory=list)
    strays: list[str] = field(default_factory=list)
    """The paths of files among the records that agentdiff did not write, and does not read."""


def verify(store: Store, progress: Callable[[int, int], object] = lambda done, total: None) -> Verified:
    """`progress` is told the bytes checked and the bytes in all."""
    results: dict[DataFile, Damaged | None] = {}
    with store.failing_to("read"):
        store.volume.announce_reader()
        while True:
            listing = store.catalog.listing()
            total, done = sum(file.size for file in listing.live), 0
            with suppress(FileNotFoundError):
                for file in listing.live:
                    if file not in results:
                        results[file] = damage_in(store.volume, file)
                    progress(done := done + file.size, total)
                break
    return Verified(
        sound=[file for file in listing.live if results[file] is None],
        damaged=[damage for file in listing.live if (damage := results[file])],
        strays=sorted(f"{store.volume.root}/{entry.key}" for entry in listing.strays),
    )


def repair(store: Store, file: DataFile) -> int:
    """Move a damaged file out of readers' way, and keep its sound row groups. Returns their row count."""
    volume = store.volume
    with store.failing_to("repair"), volume.rewriting(wait=True):
        with Draft.open(volume, file.partition) as draft:
            groups = 0
            with suppress(Damaged), opened(volume, file) as parquet:
                groups = parquet.num_row_groups
            for index in range(groups):
                with suppress(Damaged):
                    with opened(volume, file) as parquet:
                        table = parquet.read_row_group(index)
                    draft.write(table)
            if draft.rows:
                draft.publish()
        with volume.draft() as copy:
            with volume.filesystem.open_input_file(file.path) as source, pa.OSFile(str(copy), "wb") as sink:
                source.download(sink)
            volume.publish(copy, DAMAGED + file.key.removeprefix(RECORDS))
        # The salvaged file does not name this one, so any that this one replaced are read again.
        volume.remove([file.key])
    return draft.rows


def set_aside(volume: Volume) -> list[DataFile]:
    """The files that `repair` moved."""
    return [
        replace(file, key=entry.key, path=f"{volume.root}/{entry.key}")
        for entry in volume.entries(DAMAGED)
        if (file := data_file(volume.root, replace(entry, key=RECORDS + entry.key.removeprefix(DAMAGED))))
    ]
