"""What an engine must do."""

from collections.abc import Iterator, Sequence
from typing import Protocol

from agentdiff.runs.assemble import Fragment
from agentdiff.runs.scan.grouping import Request
from agentdiff_collector.normalize.outcomes import EVALUATION_EVENT, RESULT_EVENT
from agentdiff_collector.store import DataFile, partition_of

_DAY_NS = 86_400 * 10**9

OUTCOME_EVENTS = (EVALUATION_EVENT, RESULT_EVENT)

# These two are SQL that DuckDB and Spark read alike.
UNTAGGED_TRACE = "bool_and(ref IS NULL) OR bool_or(ref IS NULL AND parent_span_id IS NULL AND NOT is_log)"
"""Of a trace's rows: it may hold a run that has no ref."""
STRAY_OUTCOME = f"trace_id IS NULL AND ref IS NULL AND name IN {OUTCOME_EVENTS}"
"""Of a row: an evaluator's word that names only a response or a run id, and so may be any ref's."""


class Engine(Protocol):
    """A ref's traces are those with a row that carries it. Its rows are theirs, and its logs in no trace."""

    def locate(
        self, files: Sequence[DataFile], refs: Sequence[str | None]
    ) -> dict[str | None, list[DataFile]]:
        """For each ref, the files that may hold rows of its traces."""

    def fragments(self, files: Sequence[DataFile], ref: str | None, request: Request) -> Iterator[Fragment]:
        """The fragments of the ref's traces, in any order. Some may turn out to be another ref's."""


def neighbourhood(files: Sequence[DataFile], refs: Sequence[str]) -> tuple[list[DataFile], list[DataFile]]:
    """The refs' own files, and all those that may hold more of their traces.

    The partition is only a hint: a trace can cross into a service that was built from another commit.
    """
    homes = set(map(partition_of, refs))
    if not (own := [file for file in files if file.partition in homes]):
        return [], []
    window = min(f.first_ns for f in own) - _DAY_NS, max(f.last_ns for f in own) + _DAY_NS
    return own, [file for file in files if file.unassigned or file.overlaps(*window)]
