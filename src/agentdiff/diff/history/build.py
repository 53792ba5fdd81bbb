"""Runs at many points in, a `History` out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from msgspec.structs import replace

from agentdiff.diff.history.cells import Cells
from agentdiff.diff.history.change_points import FEWEST_POINTS, Shift, find_shifts
from agentdiff.diff.history.measures import Measure, measures_of
from agentdiff.diff.history.result import Change, History, Point, Series, TaskCell, TaskRow
from agentdiff.diff.outages import without_outages
from agentdiff.diff.report import Direction, Note
from agentdiff.diff.stats.arrays import Bools, Floats, Ints, weighted_quantiles
from agentdiff.diff.stats.intervals import Z
from agentdiff.model import numbers
from agentdiff.model.errors import ComparisonError
from agentdiff.model.run import Run
from agentdiff.model.summaries import cost_of
from agentdiff.model.table import Coded, RunTable

Order = Literal["commits", "time", "none"]

ALPHA_OF_PASS_RATE, ALPHA_OF_THE_REST = 0.025, 0.02
"""How the 5% of false alarms is spent. The second is shared among all other series."""

_MOST_TASK_CELLS = 20_000
_FEWEST_RUNS_OF_TRAFFIC = 60
_LESS_IS_BETTER = ("error", "loop", "tokens", "cost", "duration", "steps")


@dataclass(frozen=True)
class _Placed:
    """For each run, the numbers of its point, its task and its repeat."""

    point: Ints
    task: Ints
    repeat: Ints
    points: int

    def cells(self, values: Floats) -> Cells:
        return Cells(values, self.point, self.task, self.points)


def build_history(
    points: Sequence[Point], runs: Sequence[Run], at: Ints, order: Order, notes: Sequence[Note] = ()
) -> History:
    """`at` gives each run's index in `points`. If nothing changed, at most 5% of histories mark anything."""
    every = RunTable.of(runs)
    table, failed = without_outages(every)
    at, notes = at[~np.isin(every.rows, failed.rows)], [*notes, *_outage_notes(failed, len(every))]
    if not table:
        raise ComparisonError(" ".join(["there are no runs to show.", *(note.summary for note in notes)]))
    tasks = _tasks_of(table, notes)
    repeats = table.column("repeat")
    repeat = np.where(repeats.test(bool), repeats.codes, len(repeats.values) + np.arange(len(table)))
    placed = _Placed(at, tasks.codes.astype(np.int64), repeat, len(points))
    ran = placed.cells(np.zeros(len(table)))
    counted = _shared_tasks(ran, len(points), order, notes)[placed.task]

    measures = [measure for measure in measures_of(table) if not np.isnan(measure.values[counted]).all()]
    series: list[Series] = []
    changes: list[Change] = []
    for measure in measures:
        values = np.where(counted, measure.values, np.nan)
        own = _series(measure, placed.cells(values), repeat)
        if order != "none":
            share = 1 if measure.kind == "pass_rate" else len(measures)
            shifts, outliers = _shifts(measure, placed, share)
            own = replace(own, outliers=tuple(outliers))
            changes += filter(None, (_change(measure, shift, placed, points, share) for shift in shifts))
        series += [own, *(_latencies(placed.cells(values)) if measure.kind == "duration" else ())]
    changes.sort(key=lambda change: change.point)
    wants_tasks = order != "commits" and len(tasks.values) * len(points) <= _MOST_TASK_CELLS
    return History(
        order=order,
        summary=_summary(points, series, changes, order, notes),
        refs=tuple(_with_figures(points, ran, series)),
        changes=tuple(changes),
        series=tuple(series),
        tasks=tuple(_task_rows(table, tasks, placed, ran)) if wants_tasks else (),
        validity=tuple(notes),
    )


def _outage_notes(failed: RunTable, total: int) -> Iterator[Note]:
    if failed:
        summary = f"Left out {len(failed):,} of {total:,} runs, which a provider's 429 or 5xx ended."
        yield Note(kind="provider", summary=summary, forbids_green=10 * len(failed) >= total)


def _tasks_of(runs: RunTable, notes: list[Note]) -> Coded:
    """Each run's task. Live traffic has no task twice, so all of it is one."""
    tasks, from_prompt = runs.column("task"), runs.column("task_source").test("prompt".__eq__)
    once = np.count_nonzero(np.bincount(tasks.codes[from_prompt]) == 1)
    if len(runs) < _FEWEST_RUNS_OF_TRAFFIC or 2 * once < len(runs):
        return tasks
    summary = "Few tasks repeat, so runs are pooled. A change may be one in what users ask."
    notes.append(Note(kind="unpaired", summary=summary))
    return tasks.map(lambda _: "all runs")


def _shared_tasks(ran: Cells, points: int, order: Order, notes: list[Note]) -> Bools:
    """For each task, whether the figures cover it. Refs side by side are compared on the tasks of all."""
    shared: Bools = np.bincount(ran.task) == points
    if shared.all():
        return shared
    if order == "none" and shared.any():
        summary = f"The figures cover the {shared.sum():,} of {len(shared):,} tasks that every ref ran."
        notes.append(Note(kind="task_mix", summary=summary))
        return shared
    rest = (
        "so their figures cannot be compared"
        if order == "none"
        else "which moves figures but marks no change"
    )
    notes.append(Note(kind="task_mix", summary=f"Not all ran the same tasks, {rest}."))
    return np.ones_like(shared)


def _series(measure: Measure, cells: Cells, repeat: Ints) -> Series:
    least = 0.0 if cells.values.min() >= 0 else -np.inf
    intervals = cells.intervals(repeat, is_share=measure.unit == "share")
    return Series(
        name=measure.name,
        kind=measure.kind,
        label=measure.label,
        unit=measure.unit,
        values=tuple(map(_plain, cells.point_means)),
        intervals=tuple(each and (float(max(each[0], least)), float(each[1])) for each in intervals),
    )


def _latencies(cells: Cells) -> Iterator[Series]:
    """Each percentile has the interval of an order statistic."""
    for share in (0.5, 0.95):
        found: list[list[float] | None] = []
        for values, weights in map(cells.runs_at, range(len(cells.runs))):
            reach = Z * float(np.sqrt(share * (1 - share) * (weights @ weights)))
            shares = [share, share - reach, share + reach]
            found.append(weighted_quantiles(values, weights, shares) if len(values) else None)
        yield Series(
            name=f"p{share * 100:.0f}_ms",
            kind="duration",
            label=f"p{share * 100:.0f} latency",
            unit="ms",
            values=tuple(each[0] if each else None for each in found),
            intervals=tuple((each[1], each[2]) if each else None for each in found),
        )


def _alpha(measure: Measure, share: int) -> float:
    return (ALPHA_OF_PASS_RATE if measure.kind == "pass_rate" else ALPHA_OF_THE_REST) / share


def _shifts(measure: Measure, placed: _Placed, share: int) -> tuple[list[Shift], list[int]]:
    values, margin = measure.values, measure.margin
    if measure.unit != "share":
        typical = float(np.nanmean(np.abs(values))) or 1.0
        if measure.unit == "number" or np.nanmin(values) < 0:
            values = values / typical
        else:
            # On a log scale, one very long run does not decide its ref's level.
            values, margin = np.log(values + typical / 100), float(np.log1p(margin)) * 0.9
    return find_shifts(*placed.cells(values).levels(), alpha=_alpha(measure, share), margin=margin)


def _change(
    measure: Measure, shift: Shift, placed: _Placed, points: Sequence[Point], share: int
) -> Change | None:
    cells = placed.cells(measure.values)
    sides = [np.isin(cells.point, side) for side in (shift.before, shift.after)]
    counts = [np.bincount(cells.task, side) for side in sides]
    if not (shared := (counts[0] > 0) & (counts[1] > 0)).any():
        return None
    before, after = (
        float(np.mean(np.bincount(cells.task, cells.means * side)[shared] / count[shared]))
        for side, count in zip(sides, counts, strict=True)
    )
    if abs(after - before) <= measure.floor:
        return None
    written, base, head = numbers.in_unit(measure.unit), int(shift.before[-1]), int(shift.after[0])
    moved = ("rose" if after > before else "fell") + (" gradually" if shift.gradual else "")
    stretch = f", from {points[base].name} to {points[head].name}" if shift.gradual else ""
    return Change(
        ref=points[shift.first].ref,
        point=shift.first,
        kind=measure.kind,
        subject=measure.subject,
        series=measure.name,
        summary=f"{measure.label} {moved}: {written(before)} → {written(after)}{stretch}",
        direction=_direction(measure, rising=after > before),
        gradual=shift.gradual,
        before=before,
        after=after,
        base=base,
        head=head,
        p_value=float(f"{max(shift.p_value * 0.05 / _alpha(measure, share), 1e-300):.3g}"),
    )


def _direction(measure: Measure, *, rising: bool) -> Direction:
    if measure.kind in ("pass_rate", "score", *_LESS_IS_BETTER):
        return "worse" if rising == (measure.kind in _LESS_IS_BETTER) else "better"
    return "changed"


def _with_figures(points: Sequence[Point], ran: Cells, series: Sequence[Series]) -> Iterator[Point]:
    own = [each for each in series if each.name in Point.__struct_fields__]
    tasks = np.bincount(ran.point, minlength=len(points))
    for at, point in enumerate(points):
        figures = {each.name: each.values[at] for each in own}
        yield replace(point, runs=int(ran.runs[at]), tasks=int(tasks[at]), **figures)


def _task_rows(runs: RunTable, tasks: Coded, placed: _Placed, ran: Cells) -> Iterator[TaskRow]:
    def by_cell(cells: Cells) -> dict[tuple[int, int], tuple[int, float]]:
        keys = zip(cells.task.tolist(), cells.point.tolist(), strict=True)
        return dict(zip(keys, zip(cells.sizes.tolist(), cells.means.tolist(), strict=True), strict=True))

    sizes, passes, costs = map(by_cell, (ran, *(placed.cells(runs.numbers(f)) for f in ("passed", cost_of))))
    private = set(runs.column("task").take(runs.column("task_source").test("prompt".__eq__)).values)

    def cell(key: tuple[int, int]) -> TaskCell:
        judged, rate = passes.get(key, (0, 0))
        cost = costs[key][1] if key in costs else None
        passed = round(judged * rate) if judged else None
        return TaskCell(runs=sizes[key][0], passed=passed, judged=judged, cost_usd=cost)

    for task, name in sorted(enumerate(tasks.values), key=lambda each: each[1]):
        cells = (cell((task, at)) if (task, at) in sizes else None for at in range(placed.points))
        yield TaskRow(task=name, cells=tuple(cells), is_private=name in private)


def _summary(
    points: Sequence[Point],
    series: Sequence[Series],
    changes: Sequence[Change],
    order: Order,
    notes: list[Note],
) -> str:
    extent = numbers.plural(len(points), "period" if points[0].since else "ref")
    if order == "none":
        return f"{extent} side by side. Nothing is tested here: `agentdiff cohort` compares two of them"
    if len(points) < FEWEST_POINTS:
        return f"Only {extent}, and it takes {FEWEST_POINTS} to tell a lasting change from a bad night"
    places = len({change.point for change in changes})
    found = f"{numbers.plural(places, 'change point')} in" if changes else "No lasting change was found in"
    doubts = ["some evidence is missing"] if any(note.forbids_green for note in notes) else []
    if latest := [each.label for each in series if len(points) - 1 in each.outliers]:
        doubts.append(f"the latest stands apart in {numbers.some(latest)}, which may or may not last")
    return "; ".join([f"{found} {extent}", *doubts])


def _plain(value: float) -> float | None:
    return None if np.isnan(value) else float(value)
