"""The wording for tasks that only one of the two refs has."""

from agentdiff.diff.report import Rate, Report


def new_and_removed(report: Report) -> list[tuple[str, list[str]]]:
    """Under a heading each, the tasks with their results, such as `exchange (0/3 → 3/3 passed)`."""
    groups = {"New tasks": report.new_tasks, "Removed tasks": report.removed_tasks}
    return [
        (heading, [task.task + _results(task.base, task.head) for task in tasks])
        for heading, tasks in groups.items()
        if tasks
    ]


def _results(base: Rate | None, head: Rate | None) -> str:
    known = {side: f"{rate.count}/{rate.runs}" for side, rate in (("base", base), ("head", head)) if rate}
    if len(known) == 2:
        return f" ({known['base']} → {known['head']} passed)"
    return "".join(f" ({text} passed at {side})" for side, text in known.items())
