"""Draws a metric in base and head as two swarms of dots, one dot for each run."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np
from markupsafe import Markup
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_VIEW_BOX = "-48 0 350 146"
_LEFT, _RIGHT, _TOP, _BOTTOM = 0, 270, 6, 124
_BAND = 47
"""The height that the dots of one side may take."""
_MOST_TICKS, _AXIS_CHARACTERS = 6, 42
_MOST_CIRCLES = 200
"""With more runs than this, a side is drawn as one path, at a tenth of the bytes and without labels."""
_LONG_TAIL = 20
"""If the largest value is this many times the median, a linear axis would squeeze the others together."""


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
    placed = np.log10(values) if logarithmic else values
    ticks = _ticks(float(placed.min()), float(placed.max()), logarithmic=logarithmic)
    labels = [show(10**tick if logarithmic else tick) for tick in ticks]
    tick_xs, xs = (np.interp(at, (ticks[0], ticks[-1]), (_LEFT, _RIGHT)) for at in (np.array(ticks), placed))

    svg = Element("svg", {"viewBox": _VIEW_BOX, "class": "strip", "aria-hidden": "true"})
    fitting = min(_MOST_TICKS, _AXIS_CHARACTERS // (max(map(len, labels)) + 1) or 1)
    for x, label in list(zip(tick_xs, labels, strict=True))[:: math.ceil(len(ticks) / fitting)]:
        SubElement(svg, "line", x1=f"{x:.1f}", x2=f"{x:.1f}", y1=str(_TOP), y2=str(_BOTTOM))
        SubElement(svg, "text", {"text-anchor": "middle"}, x=f"{x:.1f}", y=str(_BOTTOM + 16)).text = label
    split = len(base.values)
    for side, own, dots, middle in (("base", xs[:split], base, 36), ("head", xs[split:], head, 94)):
        SubElement(svg, "text", x="-46", y=str(middle + 4)).text = side
        if len(own):
            SubElement(svg, "g", {"class": side}).extend(_swarm(own, dots, middle))
    return Strip(Markup(tostring(svg, encoding="unicode")), logarithmic)


def _ticks(least: float, most: float, *, logarithmic: bool) -> list[float]:
    """Round numbers that enclose the range. A linear axis includes zero."""
    step = 1.0
    if not logarithmic:
        least, most = min(least, 0), max(most, 0)
        rough = (most / 5 - least / 5) or 1
        unit = 10.0 ** math.floor(math.log10(rough))
        step = next((unit * factor for factor in (1, 2, 5) if unit * factor >= rough), unit * 10)
    first = math.floor(least / step)
    return [number * step for number in range(first, max(math.ceil(most / step), first + 1) + 1)]


def _swarm(xs: Floats, dots: Dots, middle: float) -> list[Element]:
    """Dots that would fall on each other spread out across their row, so its height shows their density."""
    line = f"M{np.median(xs):.1f} {middle - _BAND / 2 - 3:.1f}v{_BAND + 6}"
    median = Element("path", {"class": "median", "d": line})
    return (
        [median, *_circles(xs, dots, middle)] if len(xs) <= _MOST_CIRCLES else [_points(xs, middle), median]
    )


def _circles(xs: Floats, dots: Dots, middle: float) -> list[Element]:
    _, column, crowds = np.unique(xs // 6, return_inverse=True, return_counts=True)
    spacing = min(7, _BAND / crowds.max())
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


def _points(xs: Floats, middle: float) -> Element:
    columns, crowds = np.unique(np.round(xs / 2) * 2, return_counts=True)
    spacing = min(3, _BAND / crowds.max())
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
