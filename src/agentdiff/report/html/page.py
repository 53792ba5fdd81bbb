"""What the report's templates draw, worked out only when they ask for it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from agentdiff.model import Run
from agentdiff.report import rows, wording
from agentdiff.report.html import graph, grid
from agentdiff.report.html.pairs import SideBySide, side_by_side
from agentdiff.report.html.strips import Dot, Strip, strip
from agentdiff.report.html.templating import TEMPLATES
from agentdiff.report.view import View
from agentdiff.terminal import one_line
from agentdiff.trajectory import MOST_STEPS, options_for
from agentdiff.verdicts import Finding
from agentdiff.verdicts.layout import group_name
from agentdiff.verdicts.metrics import metrics_of
from agentdiff.verdicts.report import ArgumentSummary, Distributions, Pair, TaskSummary

_PATH_KINDS = ("tool", "order", "loop", "subagent", "skill")
_MOST_CHARTS = 9
_MOST_DOTS = 160_000
"""In one page, at 14 bytes each. Charts past it are left out, and their figures remain in the tables."""


@dataclass(frozen=True)
class Chart:
    row: rows.Row
    strip: Strip


class Links:
    """Where things lead. A file on its own has no other pages."""

    def run(self, run: Run) -> str | None:
        return None

    def task(self, name: str) -> str | None:
        return None

    def finding(self, finding: Finding) -> str | None:
        return None


def render(view: View) -> str:
    return TEMPLATES.get_template("report.html").render(page=Page(view, Links()))


class Page:
    """One rendering of a comparison."""

    def __init__(self, view: View, links: Links) -> None:
        self.view, self.report, self.links = view, view.report, links
        self._dots_left = _MOST_DOTS

    @cached_property
    def grid(self) -> list[grid.GridRow]:
        return grid.grid(self.report)

    @cached_property
    def columns(self) -> dict[str, bool]:
        """Those of the grid, and whether each has a mark."""
        used = {column for row in self.grid for column in row.cells}
        return {column: column in used for column in grid.COLUMNS.values()}

    def tasks_with(self, kinds: Sequence[str] | None = None) -> list[TaskSummary]:
        """The tasks that have a finding of these kinds, or of any, worst first."""
        names = self._tasks_with(kinds)
        return [row.task for row in self.grid if row.task.task in names]

    @property
    def rerouted(self) -> list[TaskSummary]:
        return self.tasks_with(_PATH_KINDS)

    def runs(self, scope: Distributions) -> tuple[list[Run], list[Run]]:
        """Those of base and of head in one task, or in all that were matched."""
        tasks = [scope] if isinstance(scope, TaskSummary) else self.report.tasks
        base, head = ([run for task in tasks for run in side.get(task.task, ())] for side in self._groups)
        return base, head

    def runs_by_key(self, base: Sequence[str], head: Sequence[str]) -> tuple[list[Run], list[Run]]:
        before, after = (
            [side[key] for key in keys if key in side]
            for side, keys in zip(self._keyed, (base, head), strict=True)
        )
        return before, after

    def charts(self, scope: Distributions) -> list[Chart]:
        sides = self.runs(scope)
        metrics = {metric.name: metric for metric in metrics_of([*sides[0], *sides[1]])}
        charts = []
        for summary in rows.distinct_metrics(scope)[:_MOST_CHARTS]:
            if summary.name not in metrics or (charts and self._dots_left < len(sides[0]) + len(sides[1])):
                continue
            show, value_of = rows.formatter(summary.unit), metrics[summary.name].value
            base, head = (
                [
                    Dot(value, partial(self._describe, run, partial(show, value)))
                    for run in runs
                    if (value := value_of(run)) is not None and math.isfinite(value)
                ]
                for runs in sides
            )
            if base or head:
                self._dots_left -= len(base) + len(head)
                charts.append(Chart(rows.metric_row(self.report, scope, summary), strip(base, head, show)))
        return charts

    def graph(self, scope: Distributions) -> graph.Graph | None:
        """Hops are marked only where a finding is about the path, so that noise is not coloured."""
        rerouted = self._tasks_with(_PATH_KINDS)
        tasks = [scope] if isinstance(scope, TaskSummary) else self.report.tasks
        base, head = (
            [run for task in tasks if task.task in rerouted for run in side.get(task.task, ())]
            for side in self._groups
        )
        return graph.graph(*self.runs(scope), graph.changed_hops(base, head) if base and head else {})

    @property
    def changed_arguments(self) -> list[tuple[ArgumentSummary, Distributions, str, bool]]:
        """For each finding about an argument: its values, their scope and its name, and if it is sure."""
        scopes: dict[str | None, Distributions] = {task.task: task for task in self.report.tasks}
        return [
            (argument, scope, wording.scope(finding), finding.evidence == "confirmed")
            for finding in self.report.findings
            for scope in [scopes.get(finding.task, self.report.overall)]
            for argument in scope.arguments
            if any(change.subject == rows.argument_name(argument) for change in (finding, *finding.effects))
        ]

    def pairs(self, most: int) -> dict[Pair, tuple[Finding, SideBySide]]:
        """The typical pairs that are at hand and fork, each with the worst finding that it shows."""
        found: dict[Pair, tuple[Finding, SideBySide]] = {}
        for finding in self.report.findings:
            if len(found) < most and finding.pair and finding.pair.fork and finding.pair not in found:
                both = self.pair(finding.pair.base_run, finding.pair.head_run)
                found |= {finding.pair: (finding, both)} if both else {}
        return found

    def pair(self, base_key: str, head_key: str) -> SideBySide | None:
        """None if either run is not at hand, or is too long to align."""
        base, head = self.runs_by_key([base_key], [head_key])
        if not (base and head) or max(len(base[0].steps), len(head[0].steps)) > MOST_STEPS:
            return None
        options = options_for(self.report, self.view.rules)
        return side_by_side(base[0], head[0], options, show_values=self.report.values_shown)

    def _tasks_with(self, kinds: Sequence[str] | None) -> set[str]:
        return {
            task
            for finding in self.report.findings
            if kinds is None or any(change.kind in kinds for change in (finding, *finding.effects))
            for task in wording.tasks_of(finding)
        }

    def _task_of(self, run: Run) -> str:
        name = group_name(run, self.report.matching.unpaired, self.report.matching.stratified_by)
        return self.view.task_labels.get(name, name)

    def _describe(self, run: Run, value: Callable[[], str]) -> tuple[str, str | None]:
        return f"{value()} · {one_line(self._task_of(run), 40)}", self.links.run(run)

    @cached_property
    def _groups(self) -> list[dict[str, list[Run]]]:
        sides: list[dict[str, list[Run]]] = [{}, {}]
        for groups, cohort in zip(sides, self.view.cohorts or (), strict=False):
            for run in cohort.runs:
                groups.setdefault(self._task_of(run), []).append(run)
        return sides

    @cached_property
    def _keyed(self) -> list[dict[str, Run]]:
        return [{run.key: run for runs in groups.values() for run in runs} for groups in self._groups]
