"""The terminal: reports on stdout, progress and errors on stderr, and users' text made harmless for both."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

# Control characters other than tab and newline, and those that reverse the direction of the text after them.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """`text` with everything that a terminal would obey spelled out instead."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def one_line(text: str, limit: int | None = None) -> str:
    """`printable` text on a single line of at most `limit` characters."""
    line = printable(" ".join(text.split()))
    return line if limit is None or len(line) <= limit else line[: limit - 1] + "…"


def console(*, stderr: bool = False) -> Console:
    """A console that never reads markup or emoji codes in a string. Style with `rich.text.Text`."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def say(message: str, style: str | None = None) -> None:
    """Tell the user something that is not part of the result."""
    console(stderr=True).print(printable(message), style=style, soft_wrap=True)


@contextmanager
def progress() -> Iterator[Progress]:
    """Bars that show only on a terminal, and vanish when the work is done."""
    screen = console(stderr=True)
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
    )
    with Progress(
        *columns, console=screen, transient=True, redirect_stdout=False, disable=not screen.is_terminal
    ) as bars:
        yield bars


@contextmanager
def working(description: str) -> Iterator[None]:
    """A bar for work whose length is not known."""
    with progress() as bars:
        bars.add_task(description, total=None)
        yield
