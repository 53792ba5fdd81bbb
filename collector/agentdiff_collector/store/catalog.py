"""Which files are live, and the removal of those that are not.

There is no manifest. A file is live unless a merged file beside it names it as replaced. A merged file holds
all that it replaces, so any race between compactors ends in a record stored twice, never in one lost.
"""

import time
from collections import Counter
from dataclasses import dataclass

from agentdiff_collector.store.layout import RECORDS, DataFile, Entry, data_file
from agentdiff_collector.store.parquet import Damaged, replaced_by
from agentdiff_collector.store.volume import Volume, in_parallel

GRACE_SECONDS = 600.0

_ATTEMPTS = 8


@dataclass(frozen=True)
class Listing:
    live: list[DataFile]
    """Those with records to read, in the order of their keys."""
    replaced: dict[DataFile, list[DataFile]]
    """Each replaced file that still exists, and the files that replace it."""
    empty: list[DataFile]
    """Live files with no rows, which exist only to name others as replaced."""
    strays: list[Entry]
    """Files under `records/` that agentdiff did not write, and does not read."""


class Catalog:
    def __init__(self, volume: Volume) -> None:
        self.volume = volume
        self._replaces: dict[str, list[str]] = {}

    def listing(self) -> Listing:
        """Holds every record that was acknowledged before the call."""
        # A listing is not atomic. It can miss both a new merged file and the files that it replaced, so it
        # is trusted only if a second listing shows no merged file that the first lacks.
        entries = self.volume.entries(RECORDS)
        for _ in range(_ATTEMPTS):
            again = self.volume.entries(RECORDS)
            if _merged(again) <= _merged(entries):
                break
            entries = again
        keys = {entry.key for entry in entries}
        self._replaces = {key: names for key, names in self._replaces.copy().items() if key in keys}
        return self._resolve(entries)

    def still_live(self, files: list[DataFile]) -> bool:
        """Whether these files of one partition have been neither replaced nor removed."""
        live = self._resolve(self.volume.entries(f"{RECORDS}/{files[0].partition}")).live
        return {file.key for file in files} <= {file.key for file in live}

    def _resolve(self, entries: list[Entry]) -> Listing:
        parsed = [(entry, data_file(self.volume.root, entry)) for entry in entries]
        files = {file.key: file for _, file in sorted(parsed, key=lambda pair: pair[0].key) if file}
        sizes = Counter(file.partition for file in files.values())
        merged = [file for file in files.values() if file.merged and sizes[file.partition] > 1]
        known = {file.key: names for file in merged if (names := self._replaces.get(file.key)) is not None}
        unread = [file for file in merged if file.key not in known]
        for file, names in zip(unread, in_parallel(self._read_replaced, unread), strict=True):
            if names is not None:
                known[file.key] = names
        self._replaces.update(known)
        replaced: dict[DataFile, list[DataFile]] = {}
        for file in merged:
            for name in known.get(file.key, ()):
                if old := files.get(f"{RECORDS}/{file.partition}/{name}"):
                    replaced.setdefault(old, []).append(file)
        current = [file for file in files.values() if file not in replaced]
        return Listing(
            live=[file for file in current if file.rows],
            replaced=replaced,
            empty=[file for file in current if not file.rows],
            strays=[entry for entry, file in parsed if file is None],
        )

    def _read_replaced(self, file: DataFile) -> list[str] | None:
        try:
            return replaced_by(self.volume, file)
        except (Damaged, FileNotFoundError):
            # It replaces nothing, then. Whoever goes on to read it finds it damaged or gone.
            return None

    def sweep(self, grace: float = GRACE_SECONDS) -> list[DataFile]:
        """Remove replaced files: at once if nobody is reading, else when their grace period is over.

        Returns the live ones.
        """
        listing = self.listing()
        if listing.replaced or listing.empty:
            with self.volume.without_readers() as unread:
                self._remove_replaced(listing, float("inf") if unread or not grace else time.time() - grace)
        self.volume.tidy(wait=not grace)
        return listing.live

    def _remove_replaced(self, listing: Listing, before: float) -> None:
        left = {file: listing.replaced.get(file, []) for file in (*listing.replaced, *listing.empty)}
        due = {
            file
            for file, replacements in left.items()
            if min(each.modified for each in replacements or [file]) <= before
        }
        while True:
            # A file goes only after those that it names, or a crash in between would bring them back.
            naming = {replacement for replacements in left.values() for replacement in replacements}
            if not (ready := due - naming):
                return
            self.volume.remove([file.key for file in ready])
            due -= ready
            left = {file: replacements for file, replacements in left.items() if file not in ready}


def _merged(entries: list[Entry]) -> set[str]:
    return {entry.key for entry in entries if "/merged-" in entry.key}
