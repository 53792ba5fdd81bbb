"""What every command does around reading the store: show progress, then say what could not be read."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from agentdiff.api.reading import open_reader
from agentdiff.model.errors import AgentdiffError
from agentdiff.model.terminal import say, working
from agentdiff.runs.scan import Reader


@contextmanager
def reading(
    store: str | None,
    *,
    run_by: str | None = None,
    task_by: str | None = None,
    attributes: Iterable[str] = (),
    engine: str = "duckdb",
    sample: int = 0,
    may_be_empty: bool = False,
) -> Iterator[Reader]:
    """With `may_be_empty`, an empty store earns a hint and no error, so that a script just gets no rows."""
    reader = open_reader(
        store, run_by=run_by, task_by=task_by, attributes=attributes, engine=engine, sample=sample
    )
    try:
        reader.require_data()
    except AgentdiffError as error:
        if not may_be_empty:
            raise
        say(f"note: {error}")
    try:
        with working("Reading the store"):
            yield reader
    finally:
        for warning in reader.warnings:
            say(f"warning: {warning}", style="yellow")
