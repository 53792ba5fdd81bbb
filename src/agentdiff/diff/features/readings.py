"""Reading values so that what differs by construction reads the same: clocks, ids and working directories.

Every choice here looks at the runs of both sides together, so none can favor a side.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from datetime import UTC, date, datetime
from functools import lru_cache
from typing import Any

import numpy as np

from agentdiff.diff.features.layout import Layout
from agentdiff.diff.features.variables import Labels, labelled
from agentdiff.diff.stats.arrays import Bools
from agentdiff.model.run import Run

_DAY = 86_400
_NEAR_DAYS = 400
_SAMPLE = 200

_NONCE = re.compile(
    r"(x|client)?(request|req|trace|span|run|session|correlation|idempotency|conversation|toolcall)"
    r"(id|key|token)|nonce|timestamp|ts|traceparent"
)
_MONTHS = "January February March April May June July August September October November December"
_MONTH = "|".join(f"{month[:3]}(?:{month[3:]})?" for month in _MONTHS.split())
_DATE = re.compile(
    r"(?<!\d)(?P<iso>\d{4}[-/]\d\d[-/]\d\d)(?:[T ](?P<clock>\d\d:\d\d(?::\d\d(?:\.\d+)?)?)"
    r"(?:Z|[+-]\d\d:?\d\d)?)?"
    rf"|(?:[A-Z][a-z]{{2,5}}day, )?(?P<words>(?:\d\d? )?(?:{_MONTH})(?: \d\d?)?,? 20\d\d)"
)
_YEAR = re.compile(r"20\d\d")
_SCRATCH = re.compile(
    r"(?<=/)(?:tmp[a-z0-9_]{8}|tmp\.\w{10}|pytest-\d+)\b|(?:(?<=localhost:)|(?<=127\.0\.0\.1:))\d{5}"
)
_SCRATCH_SIGNS = ("/tmp", "/pytest-", "localhost:", "127.0.0.1:")
_ID = re.compile(r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}|(?<![^\W_])(?=[a-zA-Z]*\d)[^\W_]{8,}")


@lru_cache(maxsize=4096)
def names_a_nonce(key: Any) -> bool:
    """Whether a key is one that is filled with a new value for each call, run or process."""
    return _NONCE.fullmatch(re.sub(r"[_-]", "", str(key)).lower()) is not None


def is_prose(value: Any) -> bool:
    return isinstance(value, str) and value.count(" ") >= 3


def is_epoch(value: Any) -> bool:
    """Whether a number could be a time of these decades, in seconds or in thousandths of them or finer."""
    return any(1.5e9 * unit <= value < 2.2e9 * unit for unit in (1, 1e3, 1e6, 1e9))


def read_values(layout: Layout, runs: Sequence[int], values: Sequence[Any]) -> Labels:
    """The label of each value. In a volatile variable, a value that comes only once gets none."""
    values = _in_context(layout, runs, values)
    labels = labelled(runs, values)
    once = _in_one_run(labels)
    lone = np.flatnonzero(once).tolist()
    # Masking costs more than all the rest, so a sample decides whether ids are hiding anything.
    sample = Counter(_without_ids(values[at]) for at in lone[:_SAMPLE])
    if any(count > 1 and "<id>" in str(text) for text, count in sample.items()):
        if len(sample) == 1 and len(lone) == len(values):
            return Labels(labels.runs[:0], labels.codes[:0], (), volatile=True)
        masked = list(values)
        for at in lone:
            masked[at] = _without_ids(values[at])
        labels = labelled(runs, masked)
        once = _in_one_run(labels)
    if once.mean() <= 0.5 or (len(values) < 4 and not any(map(is_prose, values))):
        return labels
    kept, codes = np.unique(labels.codes[~once], return_inverse=True)
    return Labels(labels.runs[~once], codes, [labels.labels[code] for code in kept.tolist()], volatile=True)


def _in_one_run(labels: Labels) -> Bools:
    """For each reading, whether no other run has its label."""
    some_run = np.zeros(len(labels.labels), dtype=np.int64)
    some_run[labels.codes] = labels.runs
    return np.asarray(np.bincount(labels.codes, labels.runs != some_run[labels.codes])[labels.codes] == 0)


def _without_ids(value: Any) -> Any:
    return _rewritten(value, _ID, "<id>")


def _rewritten(value: Any, pattern: re.Pattern[str], new: str | Callable[[re.Match[str]], str]) -> Any:
    """A text keeps its class, which tells JSON from plain text."""
    return type(value)(pattern.sub(new, value)) if isinstance(value, str) else value


def _in_context(layout: Layout, runs: Sequence[int], values: Sequence[Any]) -> Sequence[Any]:
    """Values read against their runs. Each step is skipped unless some value could need it."""
    different = dict.fromkeys(values)
    text = "\n".join([value for value in different if isinstance(value, str)])
    numbers = [value for value in different if type(value) in (int, float)]
    if any(place in text for place in layout.places):
        values = _each(layout, runs, values, without_place)
    if any(sign in text for sign in _SCRATCH_SIGNS):
        values = [_rewritten(value, _SCRATCH, "<temporary>") for value in values]
    has_dates = _YEAR.search(text) and _DATE.search(text[:100_000])
    if len(different) > 1 and (has_dates or (numbers and is_epoch(max(numbers)))):
        values = _fewest(layout, runs, values, _each(layout, runs, values, from_start))
    return values


def _each(
    layout: Layout, runs: Sequence[int], values: Sequence[Any], read: Callable[[Any, Run], Any]
) -> list[Any]:
    return [read(value, layout.runs[run]) for run, value in zip(runs, values, strict=True)]


def _fewest(layout: Layout, runs: Sequence[int], written: Sequence[Any], relative: list[Any]) -> list[Any]:
    """In each task the reading with fewer values: a fixed date stays fixed, and "tomorrow" stays tomorrow."""
    tasks = layout.task[runs].tolist()
    plain, moved = (
        Counter(task for task, _ in set(zip(tasks, read, strict=True))) for read in (written, relative)
    )
    return [(written if plain[task] <= moved[task] else relative)[at] for at, task in enumerate(tasks)]


def without_place(value: Any, run: Run) -> Any:
    """A path relative to the workspace, and the run's own commit as `<ref>`."""
    if not isinstance(value, str):
        return value
    text = value
    if run.workspace and (workspace := run.workspace.rstrip("/")):
        text = text.replace(workspace + "/", "").replace(workspace, ".")
    return type(value)(text.replace(run.ref, "<ref>") if run.ref and len(run.ref) >= 40 else text)


def from_start(value: Any, run: Run) -> Any:
    """Dates and times near the run's start, in days from it."""
    start = None if run.start_ns is None else run.start_ns / 1e9
    if type(value) in (int, float) and is_epoch(value):
        seconds = value / 1000 ** ((len(str(int(value))) - 10) // 3)
        return _days_from("now", (seconds - start) / _DAY) or value if start else value
    return _rewritten(value, _DATE, lambda found: _date_from(found, start))


def _date_from(found: re.Match[str], start: float | None) -> str:
    day, clock = _day_number(found["iso"] or found["words"]), found["clock"] or ""
    if day is None:
        return found[0]
    moment = day + sum(
        float(part) / size for part, size in zip(clock.split(":"), (24, 1440), strict=False) if part
    )
    # Nobody chooses 14:03:27, so that was read from a clock. 09:00:00 and 23:59:59 are choices.
    if clock and not re.fullmatch(r"\d\d:(?:00|15|30|45)(?::00(?:\.0+)?)?|23:59.*", clock):
        return (start and _days_from("now", moment - start / _DAY)) or "<time>"
    if start is None:
        return found[0]
    if clock and abs(moment * _DAY - start) < 120:
        return "<now+0d>"
    relative = _days_from("today", day - start // _DAY)
    return f"{relative} {clock}".strip() if relative else found[0]


def _days_from(word: str, days: float) -> str | None:
    return f"<{word}{round(days):+d}d>" if abs(days) <= _NEAR_DAYS else None


@lru_cache(maxsize=4096)
def _day_number(text: str) -> int | None:
    """Days since 1970."""
    for shape in ("%Y-%m-%d", "%Y/%m/%d", "%B %d %Y", "%b %d %Y", "%d %B %Y", "%d %b %Y"):
        try:
            day = datetime.strptime(text.replace(",", ""), shape).replace(tzinfo=UTC).date()
        except ValueError:
            continue
        return (day - date(1970, 1, 1)).days
    return None
