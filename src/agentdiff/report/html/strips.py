"""A metric in base and head as two swarms of dots, one for each run. leather draws the chart."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

import leather
import numpy as np
from markupsafe import Markup
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_WIDTH, _HEIGHT = 340, 170
_VIEW_BOX = f"10 10 {_WIDTH + 10} {_HEIGHT - 24}"
_MOST_TICKS, _AXIS_CHARACTERS = 6, 42
_MOST_CIRCLES = 200
"""Past so many, a side's dots are the points of one path, at a tenth of the bytes and without labels."""
_LONG_TAIL = 20
"""A largest value of so many medians would squeeze the others together on a linear axis."""


@dataclass(frozen=True)
class Dots:
    """The runs of one side."""

    values: Sequence[float]
    describe: Callable[[int], tuple[str, str | None]]
    """The label of the dot at an index, and where it leads."""


@dataclass(frozen=True)
class Strip:
    svg: Markup
    logarithmic: bool


def strip(base: Dots, head: Dots, show: Callable[[float], str]) -> Strip:
    """At least one side has a value, and all are finite. `show` formats the axis."""
    values = np.array([*base.values, *head.values], dtype=float)
    logarithmic = bool(values.min() > 0 and values.max() > _LONG_TAIL * np.median(values))
    # leather rounds ticks to three decimals, so it is given numbers near one.
    unit = 10.0 ** math.floor(math.log10(np.abs(values).max() or 1))
    placed = np.log10(values) if logarithmic else values / unit
    least, most = float(placed.min()), float(placed.max())

    def label(tick: Any, *_: int) -> str:
        return show(10 ** float(tick) if logarithmic else float(tick) * unit)

    if logarithmic:
        ticks: list[Any] = list(range(math.floor(least), math.ceil(most) + 1))
        scale = leather.Linear(ticks[0], ticks[-1])
    else:
        scale = leather.Linear(min(least, 0), max(most, 0))
        ticks = scale.ticks()
    fitting = min(_MOST_TICKS, _AXIS_CHARACTERS // max(len(label(tick)) + 1 for tick in ticks) or 1)
    chart = leather.Chart()
    chart.set_x_scale(scale)
    chart.add_x_axis(ticks[:: math.ceil(len(ticks) / fitting)], label)
    chart.set_y_scale(leather.Ordinal(["head", "base"]))
    sides = {"base": (placed[: len(base.values)], base), "head": (placed[len(base.values) :], head)}
    chart.add_series(leather.Series([(least, "base"), (most, "head")]), _Swarm(sides))
    svg = Element("svg", {"viewBox": _VIEW_BOX, "class": "strip", "aria-hidden": "true"})
    svg.append(chart.to_svg_group(_WIDTH, _HEIGHT))
    return Strip(Markup(tostring(svg, encoding="unicode")), logarithmic)


class _Swarm(leather.Shape):  # type: ignore[misc]
    """Dots that would fall on each other spread out across their row, so its height shows their density.

    It holds the points as arrays, and its series only their extent: leather projects one Decimal at a time.
    """

    def __init__(self, sides: Mapping[str, tuple[Floats, Dots]]) -> None:
        self._sides = sides

    def validate_series(self, series: Any) -> None:
        """Any numbers will do."""

    def to_svg(self, width: float, height: float, x_scale: Any, y_scale: Any, *_: Any) -> Element:
        zero, one = (float(x_scale.project(value, 0, width)) for value in (0, 1))
        group = Element("g")
        for side, (placed, dots) in self._sides.items():
            if len(placed):
                xs, middle, band = (
                    zero + (one - zero) * placed,
                    float(y_scale.project(side, height, 0)),
                    height * 0.4,
                )
                row = SubElement(group, "g", {"class": side})
                median = f"M{np.median(xs):.1f} {middle - band / 2 - 3:.1f}v{band + 6:.1f}"
                line = Element("path", {"class": "median", "d": median})
                if len(xs) <= _MOST_CIRCLES:
                    row.extend([line, *_circles(xs, dots, middle, band)])
                else:
                    row.extend([_points(xs, middle, band), line])
        return group


def _circles(xs: Floats, dots: Dots, middle: float, band: float) -> list[Element]:
    _, column, crowds = np.unique(xs // 6, return_inverse=True, return_counts=True)
    spacing = min(7, band / crowds.max())
    taken = np.zeros_like(crowds)
    drawn = []
    for index, (x, at) in enumerate(zip(xs, column, strict=True)):
        y = middle + (taken[at] - (crowds[at] - 1) / 2) * spacing
        taken[at] += 1
        title, url = dots.describe(index)
        dot = circle = Element("circle", cx=f"{x:.1f}", cy=f"{y:.1f}", r="3")
        SubElement(circle, "title").text = title
        if url:
            # The keyboard reaches every run through the lists, and is spared a stop at each dot.
            dot = Element("a", href=url, tabindex="-1")
            dot.append(circle)
        drawn.append(dot)
    return drawn


def _points(xs: Floats, middle: float, band: float) -> Element:
    columns, crowds = np.unique(np.round(xs / 2) * 2, return_counts=True)
    spacing = min(3, band / crowds.max())
    moves = []
    for x, crowd in zip(columns, crowds, strict=True):
        length = (crowd - 1) * spacing
        top = middle - length / 2
        if spacing < 1:
            # Points less than a pixel apart paint just what one stroke through them does.
            moves.append(f"M{x:.0f} {top:.1f}v{length:.1f}")
        else:
            moves += [f"M{x:.0f} {top + number * spacing:.1f}v0" for number in range(crowd)]
    return Element("path", {"class": "dots", "d": "".join(moves)})
