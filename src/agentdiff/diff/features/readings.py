"""Turns values into labels, so that those that differ only in clocks, ids and directories get the same one.

Every choice here looks at the runs of both sides together, so none can favor a side.
"""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from agentdiff.diff.features.layout import Layout
from agentdiff.diff.features.variables import Labels, labelled
from agentdiff.diff.stats.arrays import Bools, Ints, distinct
from agentdiff.model.dates import has_date, relative_to_start
from agentdiff.model.run import Run
from agentdiff.model.table import Coded
from agentdiff.model.values import relative_to_workspace
from agentdiff_collector.masks import is_epoch, without_ids

_SAMPLE = 200
_TEMPORARY = re.compile(
    r"(?<=/)(?:tmp[a-z0-9_]{8}|tmp\.\w{10}|pytest-\d+)\b|(?:(?<=localhost:)|(?<=127\.0\.0\.1:))\d{5}"
)
# The names that a coding agent makes up for files which it writes only to try something.
_SCRATCH_FILE = re.compile(
    r"(?:[\w./-]*/)?(?:repro(?:duce|duction)?|debug|scratch|te?mp|verify|test_(?:fix|issue|bug|repro|edge))"
    r"(?:[_-][\w-]*|\d*)\.(?:py|[cm]?js|ts|sh|rb|go|txt)|/tmp/[\w-]+\.\w{1,4}"
)
_SIGN_OF_TEMPORARY = re.compile(r"/tmp|/pytest-|localhost:|127\.0\.0\.1:")


def is_prose(value: Any) -> bool:
    return isinstance(value, str) and value.count(" ") >= 3


def read_values(layout: Layout, runs: Ints, values: Coded) -> Labels:
    """Label each value. If most values occur in only one run, the variable is volatile and those get none."""
    values = _in_context(layout, runs, values)
    lone = _in_one_run(runs, values)
    once = lone[values.codes]
    # Masking costs more than all the rest, so a sample decides whether ids are hiding anything.
    sample = Counter(
        _rewritten(values.values[code], without_ids) for code in values.codes[once][:_SAMPLE].tolist()
    )
    if any(count > 1 and "<id>" in str(text) for text, count in sample.items()):
        if len(sample) == 1 and once.all():
            return Labels(runs[:0], runs[:0], (), volatile=True)
        pairs = zip(values.values, lone.tolist(), strict=True)
        masked = Coded.of([_rewritten(value, without_ids) if is_lone else value for value, is_lone in pairs])
        values = Coded(masked.codes[values.codes], masked.values)
        once = _in_one_run(runs, values)[values.codes]
    if once.mean() <= 0.5 or (len(runs) < 4 and not any(map(is_prose, values.values))):
        return labelled(runs, values)
    return replace(labelled(runs[~once], values.take(~once)), volatile=True)


def _in_one_run(runs: Ints, values: Coded) -> Bools:
    """For each different value, whether only one run has it."""
    some_run = np.zeros(len(values.values), dtype=np.int64)
    some_run[values.codes] = runs
    return np.asarray(np.bincount(values.codes, runs != some_run[values.codes]) == 0)


def _rewritten(value: Any, rewrite: Callable[[str], str]) -> Any:
    """A rewritten text keeps its class, which tells JSON from plain text."""
    return type(value)(rewrite(value)) if isinstance(value, str) else value


def _in_context(layout: Layout, runs: Ints, values: Coded) -> Coded:
    """Make values relative to their runs' workspaces and starts. A stage that no value needs is skipped."""
    texts = [value for value in values.values if isinstance(value, str)]
    numbers = [value for value in values.values if type(value) in (int, float)]
    varies = len(values.values) > 1
    if any(place in text for place in layout.places for text in texts):
        located = values.beside(layout.locations.take(runs))
        values = located.map(
            lambda pair: relative_to_workspace(pair[0], Run(task="", workspace=pair[1][0], ref=pair[1][1]))
        )
    if any(_SIGN_OF_TEMPORARY.search(text) for text in texts if "/" in text or ":" in text):
        values = values.map(partial(_rewritten, rewrite=partial(_TEMPORARY.sub, "<temporary>")))
    if varies and any(map(_is_scratch_file, texts)):
        values = values.map(lambda value: "<scratch file>" if _is_scratch_file(value) else value)
    if varies and (any(map(has_date, texts)) or (numbers and is_epoch(max(numbers)))):
        values = _with_steadier_dates(layout, runs, values)
    return values


def _is_scratch_file(value: Any) -> bool:
    return (
        isinstance(value, str)
        and "." in value[-5:]
        and len(value) < 300
        and bool(_SCRATCH_FILE.fullmatch(value))
    )


def _with_steadier_dates(layout: Layout, runs: Ints, written: Coded) -> Coded:
    """In each task, take dates as written or relative to the start, whichever gives fewer distinct values.

    So a fixed date stays fixed, and "tomorrow" stays tomorrow.
    """
    starts = np.nan_to_num(layout.start_ns[runs]).tolist()
    read = [
        relative_to_start(v, int(start) or None) for v, start in zip(written.tolist(), starts, strict=True)
    ]
    either, task = Coded.of([*written.values, *read]), layout.task[runs]
    both = either.codes[written.codes], either.codes[len(written.values) :]
    plain, moved = (
        np.bincount(distinct(task << 32 | codes) >> 32, minlength=len(layout.names)) for codes in both
    )
    return Coded(np.where((plain <= moved)[task], *both), either.values).take(np.arange(len(runs)))
