"""What is where in a store, and what a data file's name says.

A name carries the file's time range and row count, so that one listing plans a compaction, a pruning or a
look-up without opening anything. That matters most on object storage.
"""

import re
import secrets
import time
from dataclasses import dataclass
from hashlib import sha256

FORMAT = 1

MARKER = "agentdiff-store.json"
RECORDS = "records"
DRAFTS = "drafts"
CACHE = "cache"
DAMAGED = "damaged"
REFUSED = "refused"
UNASSIGNED = "unassigned"

SECOND_NS = 10**9

_KEY = re.compile(
    rf"{RECORDS}/(ref-[0-9a-f]+|{UNASSIGNED}/[\d-]+)/(batch|merged)-(\d+)-(\d+)-(\d+)-[0-9a-f]+\.parquet"
)


@dataclass(frozen=True, slots=True)
class Entry:
    """Any file in a store."""

    key: str
    """Its path from the store's root."""
    size: int
    modified: float


@dataclass(frozen=True, slots=True)
class DataFile:
    """An immutable Parquet file of records. Its name is never used again for other content."""

    path: str
    """Its path on the store's filesystem."""
    key: str
    size: int
    modified: float
    partition: str
    merged: bool
    """Whether it may name files that it replaces."""
    first_ns: int
    """No record in it starts before this."""
    last_ns: int
    """No record in it starts or ends after this."""
    rows: int

    @property
    def name(self) -> str:
        return self.key.rpartition("/")[2]

    @property
    def unassigned(self) -> bool:
        return self.partition.startswith(UNASSIGNED)

    def overlaps(self, first_ns: int, last_ns: int) -> bool:
        return self.first_ns <= last_ns and first_ns <= self.last_ns


def partition_of(ref: str | None) -> str:
    """The folder under `records/` for a ref. Records without one go under the day that they arrive."""
    if ref is None:
        return time.strftime(f"{UNASSIGNED}/%Y-%m-%d", time.gmtime())
    return "ref-" + sha256(ref.encode(errors="replace")).hexdigest()[:24]


def new_key(partition: str, *, merged: bool, first_ns: int, last_ns: int, rows: int) -> str:
    kind, seconds = "merged" if merged else "batch", f"{first_ns // SECOND_NS}-{last_ns // SECOND_NS}"
    return f"{RECORDS}/{partition}/{kind}-{seconds}-{rows}-{secrets.token_hex(10)}.parquet"


def data_file(root: str, entry: Entry) -> DataFile | None:
    """None for a file that agentdiff did not write."""
    if not (found := _KEY.fullmatch(entry.key)):
        return None
    return DataFile(
        path=f"{root}/{entry.key}",
        key=entry.key,
        size=entry.size,
        modified=entry.modified,
        partition=found[1],
        merged=found[2] == "merged",
        first_ns=int(found[3]) * SECOND_NS,
        last_ns=(int(found[4]) + 1) * SECOND_NS - 1,
        rows=int(found[5]),
    )
