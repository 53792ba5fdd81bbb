"""What a file format is: a way to know its files, and a way to read them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from agentdiff.importers.files.source import Source
from agentdiff.model.run import Run
from agentdiff_collector.records import Record

Object = dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Format:
    name: str
    """As `--input-format` spells it."""
    title: str
    """What its files are, for a message."""
    recognises: Callable[[Object], bool]
    """It is given the beginning of the file's first object, so later keys and items may be missing."""
    records: Callable[[Source], Iterator[list[Record]]] | None = None
    """Turns a file into spans, a few at a time, for the assembler."""
    runs: Callable[[Source], list[Run]] | None = None
    """In place of `records`, for a file whose steps were already assembled by the tool that wrote it."""
    unit: str = "run"
    """What each trace that it gives stands for."""
    part_of: Callable[[Source, Object], str | None] | None = None
    """A key, if the file belongs to another file's run. It is then read alone only if that file is absent."""
    peer_rules: bool = False
    """agent-trajectory-diff reads it too, so a pair of its runs is measured by that tool's rules."""


def first_in(value: Any) -> Object:
    """The first item of a list, if that is an object."""
    return value[0] if isinstance(value, list) and value and isinstance(value[0], dict) else {}
