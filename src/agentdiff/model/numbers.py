"""Numbers as people read them. Each takes None, which is "not reported" and never reads as zero."""

import math
from collections.abc import Callable, Sequence

UNAVAILABLE = "unavailable"


def count(value: float | None) -> str:
    """`3`, `2.5`, `1,204`, `48.2k`, `1.3M`."""
    if value is None:
        return UNAVAILABLE
    for size, suffix in ((1e9, "B"), (1e6, "M")):
        if abs(value) >= size * 0.9995:
            return _rounded(value / size) + suffix
    return _rounded(value / 1e3) + "k" if abs(value) >= 1e4 else _rounded(value)


def dollars(value: float | None) -> str:
    """`$12.50`, `$0.031`, `$0.00042`: two digits at least, so that a small cost is not `$0.00`."""
    if value is None:
        return UNAVAILABLE
    size = abs(value)
    decimals = max(2, 1 - math.floor(math.log10(size))) if 0 < size < 1 else 2
    return f"{'-' if value < 0 else ''}${size:,.{decimals}f}"


def duration(milliseconds: float | None) -> str:
    """`840 ms`, `12.3 s`, `4.5 min`, `2.1 h`."""
    if milliseconds is None:
        return UNAVAILABLE
    for least, size, unit in ((7.2e6, 3.6e6, "h"), (1.2e5, 6e4, "min"), (999.5, 1e3, "s")):
        if abs(milliseconds) >= least:
            return f"{_rounded(milliseconds / size)} {unit}"
    return f"{_rounded(milliseconds)} ms"


def percent(share: float | None) -> str:
    """A share of one. Only none is `0%` and only all is `100%`."""
    if share is None:
        return UNAVAILABLE
    if 0 < share <= 0.005:
        return "<1%"
    return ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


def in_unit(unit: str) -> Callable[[float | None], str]:
    """How to write a metric in this unit."""
    return {"usd": dollars, "ms": duration, "share": percent}.get(unit, count)


def change(before: float | None, after: float | None) -> str:
    """`+30%`, `-4%` or `×12`; empty when there is no ratio to give."""
    if not before or after is None:
        return ""
    ratio = after / before
    return f"×{count(round(ratio, 1))}" if ratio >= 3 else f"{ratio - 1:+.0%}"


def p_value(value: float) -> str:
    """`p=0.024`, `p<0.001`."""
    return "p<0.001" if value < 0.001 else f"p={value:.2g}"


def plural(number: int, noun: str) -> str:
    """`1 run`, `1,200 runs`, for nouns that take an s."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some(names: Sequence[str], most: int = 3) -> str:
    """`a, b, c and 4 more`."""
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def _rounded(value: float) -> str:
    """Three significant digits, or all those before the point, and no trailing zeros."""
    if not math.isfinite(value) or abs(value) >= 100 or value == 0:
        return f"{value:,.0f}"
    return f"{value:.{2 - math.floor(math.log10(abs(value)))}f}".rstrip("0").rstrip(".")
