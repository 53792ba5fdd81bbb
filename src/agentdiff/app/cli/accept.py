"""`agentdiff accept`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from agentdiff.model.errors import AgentdiffError

if TYPE_CHECKING:
    from agentdiff.model.settings import Extent


def accept(
    ids: Annotated[
        list[str] | None,
        Argument(metavar="ID...", help="Findings, as a report names them.", show_default=False),
    ] = None,
    reason: Annotated[str, Option("--reason", metavar="TEXT", help="Why. Reports show it.")] = "",
    quarantine: Annotated[
        list[str] | None,
        Option("--quarantine", metavar="TASK", help="Stop a task from gating. It may hold *."),
    ] = None,
    report: Annotated[
        Path | None,
        Option("--report", metavar="FILE", help="A JSON report from elsewhere, such as CI, that has them."),
    ] = None,
    remove: Annotated[bool, Option("--remove", help="Make them gate again.")] = False,
) -> None:
    """Record an intended change, or quarantine a task, so that it stops failing gates.

    An entry waives the change only as far as it went in the last report that showed it.
    """
    from agentdiff.diff.findings.identity import ID
    from agentdiff.diff.privacy import is_task_label
    from agentdiff.model.terminal import say
    from agentdiff.project.config import current_project
    from agentdiff.project.config.accepted import add_entries, remove_entries

    findings, tasks = [id_.strip().lower() for id_ in ids or ()], quarantine or []
    if not findings and not tasks:
        raise AgentdiffError("name a finding by its id, or a task with --quarantine")
    for finding in findings:
        if not remove and not ID.fullmatch(finding):
            raise AgentdiffError(
                f"'{finding}' is not a finding's id, such as f3a9c01b7e in a report. "
                "For a task, use --quarantine"
            )
    for task in tasks:
        if not remove and (not task or is_task_label(task)):
            raise AgentdiffError(f"'{task}' is not a task's name. Use the one that the terminal report shows")
    if not remove and not reason.strip():
        raise AgentdiffError("say why with --reason TEXT, for whoever reviews the change")
    path = current_project().accepted_path
    if remove:
        remove_entries(path, findings, tasks)
    else:
        add_entries(path, _extents(findings, report), tasks, reason.strip())
    for names, done in ((findings, "Accepted"), (tasks, "Quarantined")):
        if names:
            say(f"{'Removed' if remove else done} {', '.join(names)}.")
    say(f"Commit {path}")


def _extents(ids: list[str], report: Path | None) -> "dict[str, Extent | None]":
    from agentdiff.api.accepting import extents_in, last_seen
    from agentdiff.model.numbers import some
    from agentdiff.model.terminal import say

    find = extents_in(report).get if report else last_seen
    extents = {id_: find(id_) for id_ in ids}
    for id_, extent in extents.items():
        if extent:
            limits = [
                extent.tasks and f"in {some(extent.tasks)}",
                extent.values and "with the values that were seen",
                extent.up_to is not None and f"up to a size of {extent.up_to:g}",
            ]
            say(f"{id_} is waived {', '.join(str(limit) for limit in limits if limit) or 'in full'}.")
        elif report:
            raise AgentdiffError(f"{report} has no finding {id_}")
        else:
            say(
                f"warning: no report on this machine has shown {id_}, so its entry is broad: it waives every "
                "change with that id, however large. To record only what was seen, name the JSON report with "
                "--report, or compare here and accept it again.",
                style="yellow",
            )
    return extents
