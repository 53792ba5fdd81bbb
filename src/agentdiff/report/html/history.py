"""A history as one HTML page, with a chart for each figure. The web view shows the same body."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from agentdiff.diff.history.result import Change, History, Series
from agentdiff.report import history_view
from agentdiff.report.html.templating import TEMPLATES
from agentdiff.report.text.history import comparison_command

WIDTH, HEIGHT = 520, 150
_LEFT, _RIGHT, _TOP, _BOTTOM = 62, 510, 14, 126


@dataclass(frozen=True)
class Dot:
    x: float
    y: float
    interval: tuple[float, float] | None
    title: str
    is_outlier: bool


@dataclass(frozen=True)
class Mark:
    x: float
    width: float
    change: Change


@dataclass(frozen=True, kw_only=True)
class Chart:
    label: str
    dots: list[Dot]
    marks: list[Mark]
    ticks: list[tuple[float, str]]


@dataclass(frozen=True)
class HistoryPage:
    history: History
    link: Callable[[Change], str] = lambda change: f"#change-{change.base}-{change.head}"
    """Where a change point leads."""
    comparisons: Mapping[tuple[int, int], str] | None = None
    """For a page that stands alone: the comparison of a change's two points, as text."""

    view = history_view
    size = (WIDTH, HEIGHT, _LEFT, _RIGHT, _TOP, _BOTTOM)

    @property
    def charts(self) -> list[Chart]:
        return [self._chart(series) for series in history_view.main_series(self.history)]

    @property
    def change_points(self) -> list[list[Change]]:
        grouped: dict[tuple[int, int], list[Change]] = {}
        for change in self.history.changes:
            grouped.setdefault((change.base, change.head), []).append(change)
        return list(grouped.values())

    def command(self, change: Change) -> str:
        return comparison_command(self.history, change)

    def _chart(self, series: Series) -> Chart:
        points, write = self.history.refs, history_view.written(series)
        drawn = [value for value in series.values if value is not None]
        drawn += [end for interval in series.intervals for end in interval or ()]
        low, high = (0.0, 1.0) if series.unit == "share" else (min(0, *drawn), max(drawn) or 1)
        step = (_RIGHT - _LEFT) / len(points)

        def y(value: float) -> float:
            return round(_BOTTOM - (value - low) / (high - low or 1) * (_BOTTOM - _TOP), 1)

        dots = []
        for at, (point, value, ends) in enumerate(zip(points, series.values, series.intervals, strict=True)):
            if value is not None:
                within = f" ({write(ends[0])} to {write(ends[1])})" if ends else ""
                title = f"{point.name}: {write(value)}{within} {point.subject or ''}"
                x = round(_LEFT + (at + 0.5) * step, 1)
                dots.append(Dot(x, y(value), ends and (y(ends[0]), y(ends[1])), title, at in series.outliers))
        marks = [
            Mark(
                round(_LEFT + (change.base + 1) * step - 4, 1),
                (change.head - change.base - 1) * step + 8,
                change,
            )
            for change in history_view.changes_in(self.history, series)
        ]
        ticks = [(y(value), write(value)) for value in (low, (low + high) / 2, high)]
        return Chart(label=series.label, dots=dots, marks=marks, ticks=ticks)


def render(history: History, comparisons: Mapping[tuple[int, int], str]) -> str:
    return TEMPLATES.get_template("history_report.html").render(
        page=HistoryPage(history, comparisons=comparisons)
    )
