"""The grid of tasks by kind of change."""

from collections import defaultdict
from dataclasses import dataclass

from agentdiff.diff import Finding, Report
from agentdiff.diff.report import Effect, Kind, TaskSummary
from agentdiff.report import wording

COLUMNS: dict[Kind, str] = {
    "pass_rate": "Outcome",
    "score": "Outcome",
    "rule": "Outcome",
    "ending": "Outcome",
    "error": "Errors",
    "result": "Results",
    "tool": "Tools",
    "subagent": "Tools",
    "skill": "Tools",
    "loop": "Loops",
    "order": "Order",
    "argument": "Arguments",
    "output": "Output",
    "measure": "Output",
    "model": "Model",
    "prompt": "Prompt",
    "steps": "Steps",
    "tokens": "Tokens",
    "cost": "Cost",
    "duration": "Time",
}
MARKS = {
    "confirmed": "●",
    "shared": "◐",
    "suspected": "?",
    "accepted": "✓",
    "quarantined": "✓",
    "effect": "○",
}


@dataclass(frozen=True)
class Cell:
    standing: str
    """A key of `MARKS`."""
    summary: str
    finding: Finding

    @property
    def mark(self) -> str:
        return MARKS[self.standing]


@dataclass(frozen=True)
class GridRow:
    task: TaskSummary
    cells: dict[str, Cell]
    """By column."""
    tag: str = ""
    """A word on its outcomes, if no finding is about them."""


def grid(report: Report) -> list[GridRow]:
    """The tasks of the worst findings come first, then those whose outcome flipped or is flaky."""
    cells: dict[str, dict[str, Cell]] = defaultdict(dict)
    # A task's own findings say more of it than those that it shares with others.
    for finding in sorted(report.findings, key=lambda finding: finding.task is None):
        standing = wording.standing(finding)
        shared = standing == "confirmed" and finding.task is None
        cell = Cell("shared" if shared else standing, _summary(finding), finding)
        for task in wording.tasks_of(finding):
            cells[task].setdefault(COLUMNS[finding.kind], cell)
    for finding in report.findings:
        for effect in finding.effects:
            for task in effect.tasks:
                cells[task].setdefault(COLUMNS[effect.kind], Cell("effect", _summary(effect), finding))
    rank = {task: number for number, task in enumerate(cells)}
    tasks = sorted(report.tasks, key=lambda t: (rank.get(t.task, len(rank)), not t.flipped, not t.flaky))
    return [GridRow(task, cells[task.task], _tag(task, report, cells[task.task])) for task in tasks]


def _summary(part: Finding | Effect) -> str:
    """A figure across tasks is not shown in one task's cell, where it would read as that task's."""
    return part.summary if part.task is not None else f"{part.subject}: one of the tasks that moved"


def _tag(task: TaskSummary, report: Report, cells: dict[str, Cell]) -> str:
    heading = None if COLUMNS["pass_rate"] in cells else wording.outcome_of(task, report)
    return "" if heading is None else "flaky" if heading == wording.FLAKY else "not sure"
