"""Lets a comparison go back to the store or the file that a cohort came from, for its prompts in full."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from agentdiff.model.edits import RequestSetup
from agentdiff.model.errors import AgentdiffError
from agentdiff.model.run import Cohort, Run
from agentdiff.model.table import RunTable
from agentdiff_collector.records import Record


class LoadedCohort(Cohort, kw_only=True, frozen=True):
    """A cohort that knows where it was read, and how."""

    location: str
    adapter: str | None = None
    """The format of the file or folder. None for a store."""
    run_by: str | None = None
    task_by: str | None = None


def setup_reader(base: Cohort, head: Cohort) -> Callable[[Run, int], RequestSetup]:
    """A text stays unknown if its cohort was made by hand, or if its source has gone since."""
    readers = [(side, _reader_of(side)) for side in (base, head) if isinstance(side, LoadedCohort)]

    def read(run: Run, step: int) -> RequestSetup:
        try:
            return next((own(run, step) for side, own in readers if _holds(side, run)), RequestSetup())
        except (AgentdiffError, OSError):
            return RequestSetup()

    return read


def _holds(cohort: Cohort, run: Run) -> bool:
    return bool(RunTable.of(cohort.runs).among("key", {run.key}).any())


def _reader_of(cohort: LoadedCohort) -> Callable[[Run, int], RequestSetup]:
    return partial(_from_store, cohort) if cohort.adapter is None else partial(_from_file, cohort, {})


def _from_store(cohort: LoadedCohort, run: Run, step: int) -> RequestSetup:
    from agentdiff.api.reading import open_reader
    from agentdiff.runs.scan.setups import request_setup

    return request_setup(
        open_reader(cohort.location, run_by=cohort.run_by, task_by=cohort.task_by), run, step
    )


def _from_file(cohort: LoadedCohort, known: dict[object, RequestSetup], run: Run, step: int) -> RequestSetup:
    """The file is read again as far as the request, and only once for requests that were set up alike."""
    from agentdiff.runs.scan.setups import setup_in

    request = run.steps[step]
    if (key := (request.name, request.agent, request.system_prompt, request.tool_definitions)) not in known:
        known[key] = setup_in(_records_of(cohort, run), request)
    return known[key]


def _records_of(cohort: LoadedCohort, run: Run) -> Iterator[Record]:
    from agentdiff.importers.traces.inputs import Inputs

    for file in Inputs([Path(cohort.location)], cohort.adapter or "auto"):
        for records in () if file.format and file.format.runs else file.records():
            yield from (record for record in records if record.trace_id in run.trace_ids)
