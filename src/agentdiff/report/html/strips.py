"""Draws a metric in base and head as two swarms of dots, one dot for each run."""

import math
from bisect import bisect_left, bisect_right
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
_CROWDED, _RELIEF = 0.4, 0.8
"""An axis is logarithmic if a tenth of a linear one would hold over this share of the dots, and the
logarithmic one cuts that share to this part of itself."""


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


@dataclass(frozen=True)
class _Axis:
    ticks: Sequence[float]
    tick_xs: Floats
    xs: Floats
    """Where the values are drawn."""


def strip(base: Dots, head: Dots, show: Callable[[float], str]) -> Strip:
    """At least one side has a value, and all are finite. `show` formats the axis."""
    values = np.array([*base.values, *head.values], dtype=float)
    linear = _linear(values)
    axis = _logarithmic(values) if values.min() >= 0 and _crowding(linear) > _CROWDED else None
    if axis is None or _crowding(axis) > _RELIEF * _crowding(linear):
        axis = linear
    labels, tick_xs, xs = list(map(show, axis.ticks)), axis.tick_xs, axis.xs

    svg = Element("svg", {"viewBox": _VIEW_BOX, "class": "strip", "aria-hidden": "true"})
    fitting = min(_MOST_TICKS, _AXIS_CHARACTERS // (max(map(len, labels)) + 1) or 1)
    for x, label in list(zip(tick_xs, labels, strict=True))[:: math.ceil(len(labels) / fitting)]:
        SubElement(svg, "line", x1=f"{x:.1f}", x2=f"{x:.1f}", y1=str(_TOP), y2=str(_BOTTOM))
        SubElement(svg, "text", {"text-anchor": "middle"}, x=f"{x:.1f}", y=str(_BOTTOM + 16)).text = label
    split = len(base.values)
    for side, own, dots, middle in (("base", xs[:split], base, 36), ("head", xs[split:], head, 94)):
        SubElement(svg, "text", x="-46", y=str(middle + 4)).text = side
        if len(own):
            SubElement(svg, "g", {"class": side}).extend(_swarm(own, dots, middle))
    return Strip(Markup(tostring(svg, encoding="unicode")), logarithmic=axis is not linear)


def _linear(values: Floats) -> _Axis:
    """Round numbers that enclose the values and zero."""
    least, most = min(float(values.min()), 0), max(float(values.max()), 0)
    rough = (most / 5 - least / 5) or 1
    unit = 10.0 ** math.floor(math.log10(rough))
    step = next((unit * factor for factor in (1, 2, 5) if unit * factor >= rough), unit * 10)
    first = math.floor(least / step)
    ticks = [number * step for number in range(first, max(math.ceil(most / step), first + 1) + 1)]
    tick_xs, xs = (np.interp(at, (ticks[0], ticks[-1]), (_LEFT, _RIGHT)) for at in (np.array(ticks), values))
    return _Axis(ticks, tick_xs, xs)


def _logarithmic(values: Floats) -> _Axis | None:
    """None for values within a factor of five. Zero has no logarithm, so it gets a tick of its own."""
    positive = values[values > 0]
    if not len(positive) or (most := float(positive.max())) < 5 * (least := float(positive.min())):
        return None
    powers = range(math.floor(math.log10(least)) - 1, math.ceil(math.log10(most)) + 2)
    factors = (1, 2, 5) if most < 30 * least else (1, 3) if most < 300 * least else (1,)
    rounds = [factor * 10.0**power for power in powers for factor in factors]
    ticks = rounds[bisect_right(rounds, least) - 1 : bisect_left(rounds, most) + 1]
    zero = [0.0] if len(positive) < len(values) else []
    left = _LEFT + len(zero) * (_RIGHT - _LEFT) / len(ticks)

    def place(at: Floats) -> Floats:
        logarithms = np.log(np.maximum(at, ticks[0]))
        return np.where(at > 0, np.interp(logarithms, np.log([ticks[0], ticks[-1]]), (left, _RIGHT)), _LEFT)

    return _Axis(zero + ticks, place(np.array(zero + ticks)), place(values))


def _crowding(axis: _Axis) -> float:
    """The largest share of the dots that any tenth of the axis holds."""
    xs = np.sort(axis.xs)
    within = np.searchsorted(xs, xs + (_RIGHT - _LEFT) / 10, side="right") - np.arange(len(xs))
    return float(within.max()) / len(xs)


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
