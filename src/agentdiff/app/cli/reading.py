"""What every command does around reading the store: show progress, then say what could not be read."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from agentdiff.api.reading import open_reader
from agentdiff.model.errors import AgentdiffError
from agentdiff.model.terminal import progress, say
from agentdiff.runs.scan import Reader
from agentdiff_collector.errors import CollectorError

# A file's time is coarser than the clock, and in a bucket it comes from another clock.
_CLOCK_SLACK_SECONDS = 2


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
        with showing_progress(reader):
            yield reader
    finally:
        for warning in reader.warnings:
            say(f"warning: {warning}", style="yellow")


@contextmanager
def showing_progress(reader: Reader) -> Iterator[None]:
    with progress() as bars:
        bar = bars.add_task("Reading the store", total=None)
        reader.progress = lambda done, total: bars.update(
            bar, description="Assembling runs", completed=done, total=total
        )
        yield


def derive_tables(store: str | None, since: float) -> None:
    """Derive the tables of what a command has stored since that time, so that the next one starts at once."""
    # The records are safe already. Whatever stops this will stop a reader too, which says why.
    with suppress(AgentdiffError, CollectorError, OSError):
        reader = open_reader(store)
        with showing_progress(reader):
            reader.derive(since - _CLOCK_SLACK_SECONDS)
