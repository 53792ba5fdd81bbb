"""A part of a file that is decoded alone, and so fails alone."""

from collections.abc import Iterator
from typing import NamedTuple

from agentdiff_collector import limits
from agentdiff_collector.errors import InvalidInput, TooLarge
from agentdiff_collector.otlp import Item


class Part(NamedTuple):
    where: str
    """Such as "line 7"."""
    items: Iterator[Item]
    """Raises `InvalidInput` if the part cannot be decoded."""

    @classmethod
    def failed(cls, where: str, error: InvalidInput) -> "Part":
        def items() -> Iterator[Item]:
            yield from ()
            raise error

        return cls(where, items())


def too_large() -> TooLarge:
    return TooLarge(f"one request takes over {limits.in_mib(limits.DOCUMENT_BYTES)}. Split it into several.")
