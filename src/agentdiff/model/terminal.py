"""The terminal: reports go to stdout, and progress and errors to stderr."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from agentdiff.model.text import printable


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
