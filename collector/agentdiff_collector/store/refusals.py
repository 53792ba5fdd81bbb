"""The store's record of batches that a collector refused for good, so that reports can say what is missing.

Each refusal is a small file under `refused/`. Its name says all that a reader needs, and its content is the
collector's answer, for a person.
"""

import re
import secrets
from dataclasses import dataclass
from hashlib import sha256

from agentdiff_collector.store.layout import REFUSED, UNASSIGNED, DataFile, partition_of
from agentdiff_collector.store.volume import Volume

_KEY = re.compile(rf"{REFUSED}/(ref-[0-9a-f]+|{UNASSIGNED})/(\d+)-(\d+)-([0-9a-f]*)-[0-9a-f]+\.txt")


@dataclass(frozen=True)
class Refusal:
    file: DataFile
    """The partition and the times that the lost records would have had. Their number is unknown."""
    repeat_digest: str
    """Empty unless the batch said which execution of the agent's command sent it."""

    def may_be_from(self, repeat: str | None) -> bool:
        return self.repeat_digest in ("", _digest(repeat))


def record_refusal(
    volume: Volume, reason: str, *, ref: str | None, repeat: str | None, first_ns: int, last_ns: int
) -> None:
    name = f"{first_ns}-{last_ns}-{_digest(repeat)}-{secrets.token_hex(4)}.txt"
    with volume.draft() as draft:
        draft.write_bytes(reason.encode(errors="replace") + b"\n")
        volume.publish(draft, f"{REFUSED}/{partition_of(ref) if ref else UNASSIGNED}/{name}")


def refusals(volume: Volume) -> list[Refusal]:
    return [
        Refusal(
            DataFile(
                path=f"{volume.root}/{entry.key}",
                key=entry.key,
                size=entry.size,
                modified=entry.modified,
                partition=found[1],
                merged=False,
                first_ns=int(found[2]),
                last_ns=int(found[3]),
                rows=0,
            ),
            found[4],
        )
        for entry in volume.entries(REFUSED)
        if (found := _KEY.fullmatch(entry.key))
    ]


def _digest(repeat: str | None) -> str:
    return sha256(repeat.encode(errors="replace")).hexdigest()[:16] if repeat else ""
