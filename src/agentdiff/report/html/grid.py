"""The grid of tasks by kind of change."""

from collections import defaultdict
from dataclasses import dataclass

from agentdiff.diff import Finding, Report
from agentdiff.diff.report import Kind, TaskSummary
from agentdiff.report import wording

COLUMNS: dict[Kind, str] = {
    "pass_rate": "Outcome",
    "score": "Outcome",
    "rule": "Outcome",
    "error": "Errors",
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


def grid(report: Report) -> list[GridRow]:
    """The tasks of the worst findings come first, then those whose outcome flipped or is flaky."""
    cells: dict[str, dict[str, Cell]] = defaultdict(dict)
    # A task's own findings say more of it than those that it shares with others.
    for finding in sorted(report.findings, key=lambda finding: finding.task is None):
        standing = wording.standing(finding)
        cell = Cell(
            "shared" if standing == "confirmed" and finding.task is None else standing,
            finding.summary,
            finding,
        )
        for task in wording.tasks_of(finding):
            cells[task].setdefault(COLUMNS[finding.kind], cell)
    for finding in report.findings:
        for task in wording.tasks_of(finding):
            for effect in finding.effects:
                cells[task].setdefault(COLUMNS[effect.kind], Cell("effect", effect.summary, finding))
    rank = {task: number for number, task in enumerate(cells)}
    tasks = sorted(report.tasks, key=lambda t: (rank.get(t.task, len(rank)), not t.flipped, not t.flaky))
    return [GridRow(task, cells.get(task.task, {})) for task in tasks]
