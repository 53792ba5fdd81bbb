"""The functions that join several parts, for the Python API and the commands alike."""

import os
import warnings
import weakref
from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING, Any, overload

from msgspec.structs import asdict, replace

from agentdiff.api.embedding import semantic_similarity
from agentdiff.api.errors import public_errors
from agentdiff.api.pairs import PairReport
from agentdiff.api.rules import with_rules
from agentdiff.api.whole_texts import LoadedCohort, setup_reader
from agentdiff.diff import Report, Settings, compare_cohorts
from agentdiff.diff.align import Options
from agentdiff.diff.causes.forks import explain
from agentdiff.diff.validity import notes_on_cohorts
from agentdiff.model.edits import Sources
from agentdiff.model.errors import AgentdiffError
from agentdiff.model.run import Cohort, Run
from agentdiff.model.table import RunTable
from agentdiff.project.config import current_project
from agentdiff.project.edits import hunks_between

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

    from agentdiff.runs.scan import Reader

Location = str | os.PathLike[str] | None


@overload
def compare(
    base: Run,
    head: Run,
    detect_loops: bool = True,
    strict_tool_signatures: bool = False,
    *,
    settings: Settings | None = None,
) -> PairReport: ...


@overload
def compare(
    base: Cohort | Iterable[Run], head: Cohort | Iterable[Run], *, settings: Settings | None = None
) -> Report: ...


def compare(
    base: Run | Cohort | Iterable[Run],
    head: Run | Cohort | Iterable[Run],
    detect_loops: bool = True,
    strict_tool_signatures: bool = False,
    *,
    settings: Settings | None = None,
) -> PairReport | Report:
    """Compare two cohorts or lists of runs for a verdict, or two single runs for where they fork.

    Without `settings`, the project's argument rules and accepted findings apply, as on the command line.
    """
    settings = settings or current_project().settings()
    if isinstance(base, Run) and isinstance(head, Run):
        options = Options(
            detect_loops=detect_loops, strict_tool_signatures=strict_tool_signatures, rules=settings.arguments
        )
        return PairReport.of(base, head, options)
    return compare_stored(None, _cohort(base, "base"), _cohort(head, "head"), settings)


def compare_stored(reader: "Reader | None", base: Cohort, head: Cohort, settings: Settings) -> Report:
    """`compare` for two cohorts. Their reader lets it read whole prompts, and check the rules in SQL."""
    base, head = (replace(side, runs=RunTable.of(side.runs)) for side in (base, head))
    notes, similarity = list(notes_on_cohorts(base, head)), semantic_similarity(settings.similarity)
    report = compare_cohorts(base, head, settings, notes=notes, similarity=similarity)
    setup = setup_reader(base, head)
    if reader:
        from agentdiff.runs.scan.setups import request_setup

        setup = partial(request_setup, reader)
    sources = Sources(setup=setup, hunks=partial(hunks_between, base.ref, head.ref))
    return with_rules(explain(report, base, head, settings, sources), base, head, settings, reader)


def load_cohort(
    ref: str,
    store: Location = None,
    *,
    run_by: str | None = None,
    task_by: str | None = None,
    attributes: Iterable[str] = (),
    engine: str = "duckdb",
) -> Cohort:
    """The stored runs of `ref`, each with the `attributes` named. `compare` reports what the store lost."""
    from agentdiff.api.reading import open_reader

    with public_errors():
        reader = open_reader(store, run_by=run_by, task_by=task_by, attributes=attributes, engine=engine)
        cohort = reader.cohort(ref)
    _warn(reader.warnings)
    return LoadedCohort(**asdict(cohort), location=reader.store.location, run_by=run_by, task_by=task_by)


def connect(
    store: Location = None, *, run_by: str | None = None, task_by: str | None = None
) -> "DuckDBPyConnection":
    """A DuckDB connection with the views of `agentdiff sql`, over the store as it is now."""
    from agentdiff.api.reading import open_reader
    from agentdiff.runs.sql.views import connect_to

    with public_errors():
        reader = open_reader(store, run_by=run_by, task_by=task_by)
        database = reader.listing.read(lambda files: connect_to(reader, files))
    _warn(reader.warnings)
    # A store keeps the files that it listed from being compacted away for as long as the object lives.
    weakref.finalize(database, lambda _: None, reader.store)
    return database


def _warn(messages: Iterable[str]) -> None:
    for message in messages:
        warnings.warn(message, stacklevel=3)


def _cohort(side: object, name: str) -> Cohort:
    if isinstance(side, Cohort):
        return side
    runs: list[Any] = list(side) if isinstance(side, Iterable) else [None]
    if not all(isinstance(run, Run) for run in runs):
        raise AgentdiffError(
            f"compare takes two runs, two cohorts or two lists of runs; {name} is a {type(side).__name__}. "
            "load_cohort reads a ref, and load_trace reads a file."
        )
    refs = {run.ref for run in runs}
    return Cohort(ref=(refs.pop() if len(refs) == 1 else None) or name, runs=runs)
