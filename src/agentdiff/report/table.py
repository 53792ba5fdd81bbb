"""Rows as a table for people, or as JSON or CSV for programs. Every listing command prints through here."""

import csv
import json
import math
import sys
from collections.abc import Callable, Iterable, Sequence
from datetime import date, datetime, time
from decimal import Decimal
from itertools import islice

from rich import box
from rich.table import Table
from rich.text import Text

from agentdiff.model.terminal import console, say
from agentdiff.model.text import one_line, printable

Rows = Iterable[Sequence[object]]

_TABLE_ROWS = 1000
_CELL_WIDTH = 200


def print_rows(columns: Sequence[str], rows: Rows, format: str) -> None:
    _FORMATS[format](_unique(columns), rows)


def _print_table(columns: Sequence[str], rows: Rows) -> None:
    shown = list(islice(rows, _TABLE_ROWS + 1))
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, name in enumerate(columns):
        numeric = any(type(row[index]) in (int, float, Decimal) for row in shown)
        table.add_column(Text(one_line(name)), justify="right" if numeric else "left", overflow="fold")
    for row in shown[:_TABLE_ROWS]:
        table.add_row(*map(_cell, row))
    screen = console()
    if not screen.is_terminal:
        # A pipe has no edge to fold at, and a folded id could not be found by grep.
        screen.width = (_CELL_WIDTH + 3) * len(columns)
    screen.print(table)
    if len(shown) > _TABLE_ROWS:
        say(f"These are the first {_TABLE_ROWS:,} rows. --format csv or json gives them all.")


def _cell(value: object) -> Text:
    if value is None:
        return Text("NULL", style="dim")
    if isinstance(value, datetime):
        return Text(f"{value:%Y-%m-%d %H:%M:%S}")
    if isinstance(value, float):
        # Through Decimal, so that a small cost is not written with an exponent.
        return Text(f"{Decimal(f'{value:.10g}'):f}")
    return Text(one_line(_as_text(value), _CELL_WIDTH))


def _print_json(columns: Sequence[str], rows: Rows) -> None:
    sys.stdout.write("[")
    for index, row in enumerate(rows):
        sys.stdout.write(
            (",\n " if index else "") + json.dumps(dict(zip(columns, map(_plain, row), strict=True)))
        )
    sys.stdout.write("]\n")


def _print_csv(columns: Sequence[str], rows: Rows) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(map(_csv_field, columns))
    writer.writerows(map(_csv_field, row) for row in rows)


def _csv_field(value: object) -> str:
    if value is None:
        return ""
    text = printable(_as_text(value))
    # A spreadsheet would run this text as a formula; the apostrophe is its own way to say "text".
    return "'" + text if isinstance(value, str) and text.lstrip().startswith(("=", "+", "-", "@")) else text


def _as_text(value: object) -> str:
    plain = _plain(value)
    return plain if isinstance(plain, str) else json.dumps(plain, ensure_ascii=False)


def _plain(value: object) -> object:
    """`value` in the types that JSON has."""
    match value:
        case float():
            return value if math.isfinite(value) else None
        case None | int() | str():
            return value
        case Decimal():
            return float(value)
        case dict():
            return {str(key): _plain(item) for key, item in value.items()}
        case list() | tuple():
            return list(map(_plain, value))
        case date() | time():
            return value.isoformat()
        case bytes():
            return value.hex()
    return str(value)


def _unique(columns: Sequence[str]) -> list[str]:
    """A join can name two columns alike, and a JSON object would keep only one."""
    names: list[str] = []
    for column in columns:
        name, copy = column, 0
        while name in names:
            copy += 1
            name = f"{column}_{copy}"
        names.append(name)
    return names


_FORMATS: dict[str, Callable[[Sequence[str], Rows], None]] = {
    "table": _print_table,
    "json": _print_json,
    "csv": _print_csv,
}
