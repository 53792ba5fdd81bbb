"""What every decoder yields, the rules that all formats share, and the limits of one request."""

from collections.abc import Iterable
from enum import Enum
from typing import NamedTuple

from msgspec import Struct

from agentdiff_collector import limits
from agentdiff_collector.errors import InvalidInput, TooLarge
from agentdiff_collector.records import Record

_LATEST_NS = 2**63 - 1


class Signal(Enum):
    TRACES = "traces"
    LOGS = "logs"
    METRICS = "metrics"


class Item(Struct, gc=False):
    """One span or log record, or why it was rejected, with what it costs to hold."""

    record: Record | None
    problem: str = ""
    size: int = 0
    values: int = 0


class Decoded(NamedTuple):
    records: list[Record]
    rejected: int = 0
    message: str = ""
    """Why the first rejected record was rejected."""


def gather(items: Iterable[Item]) -> Decoded:
    """The records of one request. Decoding stops as soon as a limit is passed."""
    records: list[Record] = []
    rejected = size = values = 0
    message = ""
    for count, item in enumerate(items, 1):
        size += item.size
        values += item.values
        if count > limits.RECORDS:
            raise TooLarge(f"the request holds over {limits.RECORDS:,} records. Send smaller batches.")
        if values > limits.VALUES:
            raise too_many_values()
        if size > limits.EXPANDED_BYTES:
            raise TooLarge(
                f"the request is over {limits.in_mib(limits.EXPANDED_BYTES)} once each record has its "
                "resource. Send smaller batches, or a smaller resource."
            )
        if item.record is None:
            rejected += 1
            message = message or f"record {count}: {item.problem}"
        else:
            records.append(item.record)
    return Decoded(records, rejected, message)


def too_many_values() -> TooLarge:
    return TooLarge(f"over {limits.VALUES:,} attributes, array items and events came at once")


def too_deep() -> TooLarge:
    return TooLarge(f"a value is nested over {limits.NESTING} levels deep")


def check_record_size(size: int) -> None:
    if size > limits.RECORD_BYTES:
        raise TooLarge(f"it takes {size:,} bytes, and the limit is {limits.in_mib(limits.RECORD_BYTES)}")


def optional_id(raw: bytes, length: int) -> str | None:
    """An id in hex. One of the wrong length, or all zeros, means that there is none."""
    return raw.hex() if len(raw) == length and any(raw) else None


def required_id(raw: bytes, length: int, name: str) -> str:
    if (found := optional_id(raw, length)) is None:
        raise InvalidInput(f"the {name} must be {length} bytes ({2 * length} hex digits), not all zero")
    return found


def checked_time(nanoseconds: int) -> int:
    if not 0 <= nanoseconds <= _LATEST_NS:
        raise InvalidInput("a time lies outside the years 1970 to 2262")
    return nanoseconds
