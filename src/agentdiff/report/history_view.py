"""What the renderers of a history share: its columns, its main behaviours, and its cells by task."""

from collections.abc import Callable

from msgspec.structs import replace

from agentdiff.diff.history.result import Change, History, Series, TaskCell, TaskRow
from agentdiff.model import numbers

_HEADLINES = {
    "pass_rate": "pass",
    "input_tokens": "tokens in",
    "output_tokens": "out",
    "cost_usd": "cost",
    "p50_ms": "p50",
    "p95_ms": "p95",
}
_MAIN_BEHAVIOURS = 4


def without_values(history: History) -> History:
    """Task names that come from prompts are replaced by numbers. Nothing else in a history is users' data."""
    tasks = (
        replace(row, task=f"task {number}") if row.is_private else row
        for number, row in enumerate(history.tasks, 1)
    )
    return replace(history, tasks=tuple(tasks))


def columns_of(history: History) -> dict[str, Series]:
    """The figures that every ref's row shows, by heading."""
    return {_HEADLINES[series.name]: series for series in history.series if series.name in _HEADLINES}


def main_series(history: History) -> list[Series]:
    """The headline figures and scores, whatever changed, and the behaviours that vary most."""
    behaviours = [series for series in history.series if series.kind in ("tool", "error", "loop")]
    varying = sorted(behaviours, key=lambda series: -_spread(series))[:_MAIN_BEHAVIOURS]
    changed = {change.series for change in history.changes} - {"duration_ms"}
    wanted = {*_HEADLINES, *changed, *(series.name for series in varying)}
    return [series for series in history.series if series.name in wanted or series.kind == "score"]


def changes_in(history: History, series: Series) -> list[Change]:
    """Latency is tested as a whole, and a change in it is marked on the median."""
    name = "duration_ms" if series.name == "p50_ms" else series.name
    return [change for change in history.changes if change.series == name]


def written(series: Series) -> Callable[[float | None], str]:
    write = numbers.in_unit(series.unit)
    return lambda value: "?" if value is None else write(value)


def task_rows(history: History) -> list[TaskRow]:
    """The tasks on which the refs differ most come first."""

    def spread(row: TaskRow) -> float:
        rates = [cell.passed / cell.judged for cell in row.cells if cell and cell.passed is not None]
        return max(rates, default=0) - min(rates, default=0)

    return sorted(history.tasks, key=spread, reverse=True)


def task_cell(cell: TaskCell | None) -> str:
    if cell is None:
        return "not run"
    outcome = numbers.plural(cell.runs, "run") if cell.passed is None else f"{cell.passed}/{cell.judged}"
    return outcome if cell.cost_usd is None else f"{outcome} {numbers.dollars(cell.cost_usd)}"


def _spread(series: Series) -> float:
    known = [value for value in series.values if value is not None]
    return max(known, default=0) - min(known, default=0)
