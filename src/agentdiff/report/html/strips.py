"""A metric in base and head as two swarms of dots, one for each run. leather draws the chart."""

import math
import statistics
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

import leather
from markupsafe import Markup

_WIDTH, _HEIGHT = 340, 170
_MOST_TICKS, _AXIS_CHARACTERS = 6, 42
_MOST_CIRCLES = 200
"""Past so many, a side's dots are the points of one path, at a tenth of the bytes and without labels."""
_LONG_TAIL = 20
"""A largest value of so many medians would squeeze the others together on a linear axis."""


@dataclass(frozen=True)
class Dot:
    value: float
    describe: Callable[[], tuple[str, str | None]]
    """The dot's label and where it leads."""


@dataclass(frozen=True)
class Strip:
    svg: Markup
    logarithmic: bool


def strip(base: Sequence[Dot], head: Sequence[Dot], show: Callable[[float], str]) -> Strip:
    """At least one side has a dot. `show` formats the axis."""
    values = [dot.value for dot in (*base, *head)]
    least, most = min(values), max(values)
    logarithmic = least > 0 and most > _LONG_TAIL * statistics.median(values)
    # leather rounds ticks to three decimals, so it is given numbers near one.
    unit = 10.0 ** math.floor(math.log10(max(-least, most) or 1))

    def place(value: float) -> float:
        return math.log10(value) if logarithmic else value / unit

    def label(tick: Any, *_: int) -> str:
        return show(10 ** float(tick) if logarithmic else float(tick) * unit)

    if logarithmic:
        ticks: list[Any] = list(range(math.floor(place(least)), math.ceil(place(most)) + 1))
        scale = leather.Linear(ticks[0], ticks[-1])
    else:
        scale = leather.Linear(min(place(least), 0), max(place(most), 0))
        ticks = scale.ticks()
    fitting = min(_MOST_TICKS, _AXIS_CHARACTERS // max(len(label(tick)) + 1 for tick in ticks) or 1)
    chart = leather.Chart()
    chart.set_x_scale(scale)
    chart.add_x_axis(ticks[:: math.ceil(len(ticks) / fitting)], label)
    chart.set_y_scale(leather.Ordinal(["head", "base"]))
    points = [
        (place(dot.value), side, dot) for side, dots in (("base", base), ("head", head)) for dot in dots
    ]
    chart.add_series(leather.Series(points), _Swarm())
    svg = Element(
        "svg", {"viewBox": f"10 10 {_WIDTH + 10} {_HEIGHT - 24}", "class": "strip", "aria-hidden": "true"}
    )
    svg.append(chart.to_svg_group(_WIDTH, _HEIGHT))
    return Strip(Markup(tostring(svg, encoding="unicode")), logarithmic)


class _Swarm(leather.Shape):  # type: ignore[misc]
    """Dots that would fall on each other spread out across their row, so its height shows their density."""

    def validate_series(self, series: Any) -> None:
        """Any numbers will do."""

    def to_svg(self, width: float, height: float, x_scale: Any, y_scale: Any, series: Any, _: Any) -> Element:
        zero, one = (float(x_scale.project(value, 0, width)) for value in (0, 1))
        points = [datum.row for datum in series.data()]
        group = Element("g")
        for side in ("base", "head"):
            dots = sorted(
                ((zero + (one - zero) * x, dot) for x, y, dot in points if y == side), key=lambda p: p[0]
            )
            if dots:
                middle = float(y_scale.project(side, height, 0))
                _draw(SubElement(group, "g", {"class": side}), dots, middle, height * 0.4)
        return group


def _draw(row: Element, dots: Sequence[tuple[float, Dot]], middle: float, band: float) -> None:
    few = len(dots) <= _MOST_CIRCLES
    size = 6 if few else 2
    crowds = Counter(x // size for x, _ in dots)
    spacing = min(size + 1, band / max(crowds.values()))
    median = statistics.median(x for x, _ in dots)
    SubElement(
        row, "path", {"class": "median", "d": f"M{median:.1f} {middle - band / 2 - 3:.1f}v{band + 6:.1f}"}
    )
    placed: Counter[float] = Counter()
    moves = []
    for x, dot in dots:
        column = x // size
        # From the middle outward, to either side in turn.
        offset = (placed[column] + 1) // 2 * (-1) ** placed[column]
        placed[column] += 1
        y = middle + offset * spacing
        if few:
            title, url = dot.describe()
            parent = SubElement(row, "a", href=url, tabindex="-1") if url else row
            SubElement(
                SubElement(parent, "circle", cx=f"{x:.1f}", cy=f"{y:.1f}", r="3"), "title"
            ).text = title
        else:
            moves.append(f"M{x:.1f} {y:.1f}h0")
    if moves:
        SubElement(row, "path", {"class": "dots", "d": "".join(moves)})
