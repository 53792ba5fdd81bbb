"""`agentdiff accept`."""

import re
from typing import Annotated

from typer import Argument, Option

from agentdiff.model.errors import AgentdiffError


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
    remove: Annotated[bool, Option("--remove", help="Make them gate again.")] = False,
) -> None:
    """Record an intended change, or quarantine a task, so that it stops failing gates."""
    from agentdiff.diff.findings.identity import ID
    from agentdiff.model.terminal import say
    from agentdiff.project.config import current_project
    from agentdiff.project.config.accepted import write_entries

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
        if not remove and re.fullmatch(r"((task|group) #\d+)?", task):
            raise AgentdiffError(f"'{task}' is not a task's name. Use the one that the terminal report shows")
    if not remove and not reason.strip():
        raise AgentdiffError("say why with --reason TEXT, for whoever reviews the change")
    path = current_project().accepted_path
    write_entries(path, findings, tasks, None if remove else reason.strip())
    for names, done in ((findings, "Accepted"), (tasks, "Quarantined")):
        if names:
            say(f"{'Removed' if remove else done} {', '.join(names)}.")
    say(f"Commit {path}")
