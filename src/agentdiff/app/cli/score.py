import time
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from agentdiff.app.cli.options import RunByOption, StoreOption, TaskByOption
from agentdiff.model.errors import AgentdiffError
from agentdiff.project.git import current_ref

_HOW_ROWS_MATCH = "A result names its run by run_id, trace_id, task or input. `agentdiff runs` lists them."


def score(
    files: Annotated[
        list[Path] | None,
        Argument(metavar="FILE...", help="Outcomes and scores: JUnit XML, JSON Lines or CSV."),
    ] = None,
    results: Annotated[
        Path | None, Option("--results", metavar="FILE", help="The same as FILE, spelt as for `run`.")
    ] = None,
    ref: Annotated[
        str | None,
        Option(
            "--ref", metavar="REF", help="The ref whose runs they are about. Default: the code as it stands."
        ),
    ] = None,
    store: StoreOption = None,
    run_by: RunByOption = None,
    task_by: TaskByOption = None,
) -> None:
    """Join outcomes and scores to stored runs. A later result replaces an earlier one."""
    from agentdiff.app.cli.reading import derive_tables, reading
    from agentdiff.importers.outcomes.files import read_rows
    from agentdiff.importers.outcomes.joining import join
    from agentdiff.model.numbers import plural
    from agentdiff.model.text import one_line
    from agentdiff.project.config import current_project

    if not (paths := files or ([results] if results else [])):
        raise AgentdiffError("name a results file: agentdiff score FILE")
    began = time.time()
    rows = [row for path in paths for row in read_rows(path)]
    with reading(store, run_by=run_by, task_by=task_by) as reader:
        chosen = reader.resolve(ref) if ref else _only_candidate([summary.ref for summary in reader.refs()])
        joined = join(rows, reader.runs(chosen))
    remarks = joined.remarks(show_values=True)
    if not joined.records:
        raise AgentdiffError("\n".join([f"no result matches a run at {chosen}.", *remarks, _HOW_ROWS_MATCH]))
    reader.store.append(current_project().redaction().apply(joined.records))
    derive_tables(store, began)
    names = dict.fromkeys(one_line(name) for row in rows for name in row.scores)
    scores = f" Scores: {', '.join(names)}." if names else ""
    used = len(rows) - len(joined.unmatched) - len(joined.ambiguous)
    target = f"{plural(len(joined.records), 'run')} at {one_line(chosen)}"
    print(f"Joined {used} of {plural(len(rows), 'result')} to {target}.{scores}")
    for line in remarks:
        print(line)


def _only_candidate(stored: list[str]) -> str:
    if len(stored) == 1:
        return stored[0]
    if (present := current_ref()) is None or present not in stored:
        raise AgentdiffError(
            "say with --ref whose runs these results are about. `agentdiff refs` lists them."
        )
    return present
