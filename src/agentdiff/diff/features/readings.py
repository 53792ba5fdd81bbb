"""Turns values into labels, so that those that differ only in clocks, ids and directories get the same one.

Every choice here looks at the runs of both sides together, so none can favor a side.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from agentdiff.diff.features.layout import Layout
from agentdiff.diff.features.variables import Labels, labelled
from agentdiff.diff.stats.arrays import Bools
from agentdiff.model.dates import has_date, relative_to_start
from agentdiff.model.values import relative_to_workspace
from agentdiff_collector.masks import is_epoch, without_ids

_SAMPLE = 200
_TEMPORARY = re.compile(
    r"(?<=/)(?:tmp[a-z0-9_]{8}|tmp\.\w{10}|pytest-\d+)\b|(?:(?<=localhost:)|(?<=127\.0\.0\.1:))\d{5}"
)
_SIGNS_OF_TEMPORARY = ("/tmp", "/pytest-", "localhost:", "127.0.0.1:")


def is_prose(value: Any) -> bool:
    return isinstance(value, str) and value.count(" ") >= 3


def read_values(layout: Layout, runs: Sequence[int], values: Sequence[Any]) -> Labels:
    """Label each value. If most values occur in only one run, the variable is volatile and those get none."""
    values = _in_context(layout, runs, values)
    labels = labelled(runs, values)
    once = _in_one_run(labels)
    lone = np.flatnonzero(once).tolist()
    # Masking costs more than all the rest, so a sample decides whether ids are hiding anything.
    sample = Counter(_rewritten(values[at], without_ids) for at in lone[:_SAMPLE])
    if any(count > 1 and "<id>" in str(text) for text, count in sample.items()):
        if len(sample) == 1 and len(lone) == len(values):
            return Labels(labels.runs[:0], labels.codes[:0], (), volatile=True)
        masked = list(values)
        for at in lone:
            masked[at] = _rewritten(values[at], without_ids)
        labels = labelled(runs, masked)
        once = _in_one_run(labels)
    if once.mean() <= 0.5 or (len(values) < 4 and not any(map(is_prose, values))):
        return labels
    kept, codes = np.unique(labels.codes[~once], return_inverse=True)
    return Labels(labels.runs[~once], codes, [labels.labels[code] for code in kept.tolist()], volatile=True)


def _in_one_run(labels: Labels) -> Bools:
    """For each value, whether no other run has its label."""
    some_run = np.zeros(len(labels.labels), dtype=np.int64)
    some_run[labels.codes] = labels.runs
    return np.asarray(np.bincount(labels.codes, labels.runs != some_run[labels.codes])[labels.codes] == 0)


def _rewritten(value: Any, rewrite: Callable[[str], str]) -> Any:
    """A rewritten text keeps its class, which tells JSON from plain text."""
    return type(value)(rewrite(value)) if isinstance(value, str) else value


def _in_context(layout: Layout, runs: Sequence[int], values: Sequence[Any]) -> Sequence[Any]:
    """Make values relative to their runs' workspaces and starts. A stage that no value needs is skipped."""
    different = dict.fromkeys(values)
    text = "\n".join([value for value in different if isinstance(value, str)])
    numbers = [value for value in different if type(value) in (int, float)]
    if any(place in text for place in layout.places):
        values = [relative_to_workspace(v, layout.runs[run]) for run, v in zip(runs, values, strict=True)]
    if any(sign in text for sign in _SIGNS_OF_TEMPORARY):
        values = [_rewritten(value, partial(_TEMPORARY.sub, "<temporary>")) for value in values]
    if len(different) > 1 and (has_date(text[:100_000]) or (numbers and is_epoch(max(numbers)))):
        values = _with_steadier_dates(layout, runs, values)
    return values


def _with_steadier_dates(layout: Layout, runs: Sequence[int], written: Sequence[Any]) -> list[Any]:
    """In each task, take dates as written or relative to the start, whichever gives fewer distinct values.

    So a fixed date stays fixed, and "tomorrow" stays tomorrow.
    """
    relative = [relative_to_start(v, layout.runs[run].start_ns) for run, v in zip(runs, written, strict=True)]
    tasks = layout.task[runs].tolist()
    plain, moved = (
        Counter(task for task, _ in set(zip(tasks, read, strict=True))) for read in (written, relative)
    )
    return [(written if plain[task] <= moved[task] else relative)[at] for at, task in enumerate(tasks)]
