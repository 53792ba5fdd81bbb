"""Reads a results file. Its format is told from its content, since people name these files anything."""

import csv
import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from agentdiff.importers.files.json_stream import JsonStream
from agentdiff.importers.outcomes.columns import EXPECTED, is_header, rows_of
from agentdiff.importers.outcomes.junit import junit_rows
from agentdiff.importers.outcomes.rows import Row
from agentdiff.model.errors import AgentdiffError
from agentdiff.model.files import read_text

Entries = Iterator[tuple[str, Any]]
"""Each entry's place in the file, and its fields."""

_HEADER_WITHIN = 50


def read_rows(path: Path) -> list[Row]:
    text = read_text(path)
    try:
        if not (start := text.lstrip()[:1]):
            rows = []
        elif start == "<":
            rows = junit_rows(text.lstrip())
        elif start in "{[" or path.suffix.lower() in (".json", ".jsonl", ".ndjson"):
            rows = rows_of(_json_entries(text))
        else:
            rows = rows_of(_csv_entries(text))
    except (ValueError, csv.Error) as error:
        raise AgentdiffError(f"{path}: {error}") from None
    except RecursionError:
        raise AgentdiffError(f"{path} is nested too deeply") from None
    if not rows:
        raise AgentdiffError(f"{path} holds no outcomes or scores")
    return rows


def _json_entries(text: str) -> Entries:
    """JSON Lines, an array, or an object with an array under "results"."""
    stream = JsonStream(io.StringIO(text))
    for _, entry in stream.entries(["results"]):
        yield stream.place, entry
    if stream.damage:
        raise ValueError(stream.damage)


def _csv_entries(text: str) -> Entries:
    delimiter, header_row = _find_header(text)
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    header: list[str] = []
    try:
        for number, cells in enumerate(reader):
            if number == header_row:
                header = cells
            # Files that were joined end to end repeat their header.
            elif header and cells != header and any(map(str.strip, cells)):
                if any(map(str.strip, cells[len(header) :])):
                    raise ValueError(
                        f"line {reader.line_num} has more cells than the header. Quote its commas."
                    )
                yield f"line {reader.line_num}", dict(zip(header, cells, strict=False))
    except csv.Error as error:
        raise ValueError(f"line {reader.line_num}: {error}") from None


def _find_header(text: str) -> tuple[str, int]:
    """The delimiter under which some row names the columns that are needed, and that row's index."""
    csv.field_size_limit(max(len(text), csv.field_size_limit()))
    for delimiter in ",;\t|":
        rows = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
        for number, cells in zip(range(_HEADER_WITHIN), rows, strict=False):
            if is_header(cells):
                return delimiter, number
    raise ValueError(f"found no header row. {EXPECTED}")
