"""What the report's templates draw, worked out only when they ask for it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from agentdiff.diff import Finding
from agentdiff.diff.align import MOST_STEPS
from agentdiff.diff.causes.forks import options_for
from agentdiff.diff.causes.task_runs import TaskRuns
from agentdiff.diff.features.metrics import Metric, metrics_of
from agentdiff.diff.features.variables import indices
from agentdiff.diff.report import ArgumentSummary, Cause, Distributions, Fork, Pair, TaskSummary
from agentdiff.model import numbers
from agentdiff.model.run import Run
from agentdiff.model.text import one_line
from agentdiff.report import causes, rows, wording
from agentdiff.report.html.graph import Change, Graph, Hop, Sides, changed_hops, graph
from agentdiff.report.html.grid import COLUMNS, GridRow, grid
from agentdiff.report.html.pairs import SideBySide, Telling, side_by_side
from agentdiff.report.html.strips import Dots, Strip, strip
from agentdiff.report.html.templating import TEMPLATES
from agentdiff.report.view import View

_PATH_KINDS = ("tool", "order", "loop", "subagent", "skill")
_MOST_CHARTS = 9


@dataclass(frozen=True)
class Chart:
    row: rows.Row
    strip: Strip


@dataclass(frozen=True)
class Example:
    """Two runs that show a cause or a finding."""

    anchor: str
    title: str
    task: str
    both: SideBySide


class Links:
    """Where things lead. A file on its own has no other pages."""

    def run(self, run: Run) -> str | None:
        return None

    def task(self, name: str) -> str | None:
        return None

    def finding(self, finding: Finding) -> str | None:
        return None

    def cause(self, cause: Cause) -> str | None:
        return None


def render(view: View) -> str:
    return TEMPLATES.get_template("report.html").render(page=Page(view, Links()))


def _seconds(milliseconds: float) -> str:
    """An axis has round ticks in seconds, which are not round in minutes."""
    return (
        f"{numbers.count(milliseconds / 1000)} s" if milliseconds >= 1000 else numbers.duration(milliseconds)
    )


class Page:
    """A comparison, ready to draw. It keeps what is slow to work out, since the web view draws it again."""

    def __init__(self, view: View, links: Links) -> None:
        self.view, self.report, self.links = view, view.report, links
        self._charts: dict[int, list[Chart]] = {}
        self._paths: dict[str, Sides] = {}

    @cached_property
    def causes(self) -> list[causes.ToldCause]:
        return causes.told(self.report)

    @cached_property
    def grid(self) -> list[GridRow]:
        return grid(self.report)

    @cached_property
    def columns(self) -> dict[str, bool]:
        """Those of the grid, and whether each has a mark."""
        used = {column for row in self.grid for column in row.cells}
        return {column: column in used for column in COLUMNS.values()}

    def tasks_with(self, kinds: Sequence[str] | None = None) -> list[TaskSummary]:
        """The tasks that have a finding of these kinds, or of any, worst first."""
        names = {task for finding in self._findings_with(kinds) for task in wording.tasks_of(finding)}
        return [row.task for row in self.grid if row.task.task in names]

    @property
    def rerouted(self) -> list[TaskSummary]:
        return self.tasks_with(_PATH_KINDS)

    def runs(self, scope: Distributions) -> list[Sequence[Run]]:
        """Those of base and of head in one task, or in all that were matched."""
        return [side.table.take(side.of_tasks(self._names(scope))) for side in self._sides]

    def runs_by_key(self, base: Sequence[str], head: Sequence[str]) -> list[Sequence[Run]]:
        found = [
            (side, side.by_key(keys), keys) for side, keys in zip(self._sides, (base, head), strict=True)
        ]
        return [side.table.take(indices([at[key] for key in keys if key in at])) for side, at, keys in found]

    def charts(self, scope: Distributions) -> list[Chart]:
        if id(scope) not in self._charts:
            charts = []
            metrics = {metric.name: metric for side in self._sides for metric in metrics_of(side.table)}
            for summary in [m for m in rows.distinct_metrics(scope) if m.name in metrics][:_MOST_CHARTS]:
                base, head = (self._dots(side, scope, metrics[summary.name]) for side in self._sides)
                if base.values or head.values:
                    drawn = strip(
                        base, head, _seconds if summary.unit == "ms" else numbers.in_unit(summary.unit)
                    )
                    charts.append(Chart(rows.metric_row(self.report, scope, summary), drawn))
            self._charts[id(scope)] = charts
        return self._charts[id(scope)]

    def graph(self, scope: Distributions) -> Graph | None:
        """Hops are marked only where a finding is about the path, so that noise is not coloured."""
        names = set(self._names(scope))
        changes: dict[Hop, Change] = {}
        for finding in self._findings_with(_PATH_KINDS):
            changes |= changed_hops(*self._paths_in(names.intersection(wording.tasks_of(finding))))
        return graph(*self._paths_in(names), changes)

    @property
    def changed_arguments(self) -> list[tuple[ArgumentSummary, Distributions, str, bool]]:
        """For each finding about an argument: its values, their scope and its name, and if it is sure."""
        scopes: dict[str | None, Distributions] = {task.task: task for task in self.report.tasks}
        return [
            (argument, scope, wording.scope(finding), finding.evidence == "confirmed")
            for finding in self.report.findings
            for scope in [scopes.get(finding.task, self.report.overall)]
            for argument in scope.arguments
            if any(change.subject == rows.argument_name(argument) for change in finding.parts)
        ]

    def pairs(self, most: int) -> dict[Pair, Example]:
        """The pairs that are at hand and fork: those of the causes, then those of the other findings."""
        shown = [(cause.id, cause.headline, cause.pair) for cause in self.report.causes]
        shown += [(f.id, f.summary, f.pair) for f in causes.untold(self.report)]
        found: dict[Pair, Example] = {}
        for anchor, title, pair in shown:
            if len(found) < most and pair and pair.fork and pair not in found:
                both = self.pair(pair.base_run, pair.head_run, pair.fork)
                found |= {pair: Example(anchor, title, self.task_of(both.head), both)} if both else {}
        return found

    def pair(
        self,
        base_key: str,
        head_key: str,
        fork: Fork | None = None,
        telling: Telling | None = None,
    ) -> SideBySide | None:
        """Two runs, opened at `fork` if it is given. None if either is not at hand, or too long to align."""
        base, head = self.runs_by_key([base_key], [head_key])
        if not (base and head) or max(len(base[0].steps), len(head[0].steps)) > MOST_STEPS:
            return None
        options = options_for(self.report, self.view.rules)
        if fork and (fork.base_step, fork.head_step) != (None, None):
            options = replace(options, fork_at=(fork.base_step, fork.head_step))
        return side_by_side(
            base[0], head[0], options, show_values=self.report.values_shown, telling=telling or Telling()
        )

    def task_of(self, run: Run) -> str:
        """What the report calls the task of a run of head."""
        side = self._sides[1]
        return str(side.tasks.values[side.tasks.codes[side.by_key([run.key])[run.key]]])

    def _findings_with(self, kinds: Sequence[str] | None) -> list[Finding]:
        return [
            finding
            for finding in self.report.findings
            if kinds is None or any(change.kind in kinds for change in finding.parts)
        ]

    def _names(self, scope: Distributions) -> list[str]:
        return [task.task for task in ([scope] if isinstance(scope, TaskSummary) else self.report.tasks)]

    def _paths_in(self, tasks: set[str]) -> Sides:
        new = sorted(tasks - self._paths.keys())
        taken = [side.paths(list(map(side.of_task, new))) for side in self._sides if new]
        for task, base, head in zip(new, *taken, strict=True):
            self._paths[task] = Counter(base), Counter(head)
        sides: Sides = Counter(), Counter()
        for task in tasks:
            for total, own in zip(sides, self._paths[task], strict=True):
                total.update(own)
        return sides

    def _dots(self, side: TaskRuns, scope: Distributions, metric: Metric) -> Dots:
        runs = side.of_tasks(self._names(scope))
        values = metric.numbers(side.table.take(runs))
        runs, values = runs[np.isfinite(values)], values[np.isfinite(values)]
        # Only a side with few dots has labels on them, and then all its runs are built at once.
        built = cache(lambda: list(side.table.take(runs)))

        def describe(index: int) -> tuple[str, str | None]:
            task, value = (
                side.tasks.values[side.tasks.codes[runs[index]]],
                numbers.in_unit(metric.unit)(values[index]),
            )
            return f"{value} · {one_line(task, 40)}", self.links.run(built()[index])

        return Dots(values.tolist(), describe)

    @cached_property
    def _sides(self) -> list[TaskRuns]:
        runs = [cohort.runs for cohort in self.view.cohorts] if self.view.cohorts else [(), ()]
        return [TaskRuns(side, self.report.matching, self.view.task_labels) for side in runs]
