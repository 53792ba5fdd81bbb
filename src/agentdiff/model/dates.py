"""Reads dates relative to the start of a run, so that "tomorrow" is the same value whenever the run was."""

import re
from datetime import UTC, date, datetime
from functools import lru_cache
from typing import Any

from agentdiff_collector.masks import DATE, is_epoch

_DAY_SECONDS = 86_400
_NEAR_DAYS = 400
_YEAR = re.compile(r"20\d\d")
_CLOCK = re.compile(r"[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?)(?:Z|[+-]\d\d:?\d\d)?")
# Nobody chooses 14:03:27, so that was read from a clock. 09:00:00 and 23:59:59 are choices.
_CHOSEN_TIME = re.compile(r"\d\d:(?:00|15|30|45)(?::00(?:\.0+)?)?|23:59.*")


def has_date(text: str) -> bool:
    return bool(_YEAR.search(text) and DATE.search(text))


def relative_to_start(value: Any, start_ns: int | None) -> Any:
    """Write each date or Unix time near the start in days from it, such as `<today+1d>`."""
    start = None if start_ns is None else start_ns / 1e9
    if isinstance(value, str) and _YEAR.search(value):
        return type(value)(DATE.sub(lambda found: _relative_date(found, start), value))
    if start and type(value) in (int, float) and is_epoch(value):
        seconds = value / 1000 ** ((len(str(int(value))) - 10) // 3)
        return _days_from("now", (seconds - start) / _DAY_SECONDS) or value
    return value


def _relative_date(found: re.Match[str], start: float | None) -> str:
    if (day := _day_number(found["day"])) is None:
        return found[0]
    time = found["time"]
    if found["day"][:4].isdecimal() and (clock := _CLOCK.fullmatch(time)):
        time = f" {clock[1]}"
        moment = day + int(clock[1][:2]) / 24 + int(clock[1][3:5]) / 1440
        if not _CHOSEN_TIME.fullmatch(clock[1]):
            return (start and _days_from("now", moment - start / _DAY_SECONDS)) or "<time>"
        if start and abs(moment * _DAY_SECONDS - start) < 120:
            return "<now+0d>"
    relative = start and _days_from("today", day - start // _DAY_SECONDS)
    return relative + time if relative else found[0]


def _days_from(word: str, days: float) -> str | None:
    return f"<{word}{round(days):+d}d>" if abs(days) <= _NEAR_DAYS else None


@lru_cache(maxsize=4096)
def _day_number(text: str) -> int | None:
    """Days since 1970. None for 03/04/2026, which is in March or in April depending on the country."""
    plain = re.sub(r"[,.]|(?<=\d)(?:st|nd|rd|th)|(?<=Sep)t\b", "", text)
    for shape in ("%Y-%m-%d", "%Y/%m/%d", "%B %d %Y", "%b %d %Y", "%d %B %Y", "%d %b %Y"):
        try:
            day = datetime.strptime(plain, shape).replace(tzinfo=UTC).date()
        except ValueError:
            continue
        return (day - date(1970, 1, 1)).days
    return None
