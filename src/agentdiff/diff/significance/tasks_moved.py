"""The test for a change that touches something different in each task: too many tasks hold a small tail.

Its p-value is evidence that some tasks changed, and is never shown as evidence about any one of them.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from agentdiff.diff.significance import levels
from agentdiff.diff.significance.evidence import Evidence
from agentdiff.diff.significance.levels import Hit, adjusted
from agentdiff.diff.significance.single_tasks import SingleTasks
from agentdiff.diff.stats.arrays import Bools, Floats, Ints, distinct
from agentdiff.diff.stats.permutation import TIE, at_least

_SMALL_TAIL = 0.05


@dataclass(frozen=True, kw_only=True)
class TasksMoved:
    """More tasks changed in things of one kind than chance explains."""

    p: float
    moved: int
    expected: float
    """How many tasks chance alone would have moved."""
    members: list[Hit]
    """The likeliest changes, each with its own p-value."""


def tasks_moved(single: SingleTasks) -> Iterator[TasksMoved]:
    evidence, kind_of = single.evidence, single.kind
    labels, layout, cells = evidence.labels, evidence.layout, evidence.labels.cells
    if layout.cluster is not None or layout.repeats_share_tasks or not len(cells):
        return
    places, place = np.unique(kind_of * len(layout.names) + cells.task, return_inverse=True)
    once = np.zeros(len(cells), dtype=bool)
    once[np.unique(cells.signature + kind_of.astype(np.uint64), return_index=True)[1]] = True
    # A task's small tail is shared among its cells, but a clean split always counts.
    able = np.bincount(place, once & (labels.sums.log_floors.min(axis=1) <= math.log(_SMALL_TAIL * TIE)))
    best = np.array([1 / math.comb(min(a + b, 60), min(a, b, 30)) for a, b in layout.sizes.T.tolist()])
    threshold = np.maximum(_SMALL_TAIL / able.clip(1)[place], best[cells.task])
    hit = (labels.sums.tail <= threshold * TIE) & layout.active[cells.task]
    counts = layout.active[cells.task] & ~_shared_by_repeats(evidence, hit)
    hit, chance = hit & counts, labels.sums.chance_of(threshold) * once * counts
    chances, kinds = np.bincount(place, chance).clip(max=1), places // len(layout.names)
    floors = np.exp(np.bincount(kinds, np.log(np.where(chances > 0, chances, 1))))
    for kind in distinct(kind_of[hit]).tolist():
        mine = kind_of == kind
        moved, own = len(distinct(place[hit & mine])), chances[(kinds == kind) & (chances > 0)]
        tail = at_least(own, moved) if moved > max(own.sum(), 1) else 1.0
        p = adjusted(tail * max((floors <= tail * TIE).sum(), 1), levels.TASKS_MOVED)
        if p <= levels.SUSPECTED:
            named = np.zeros(len(cells), dtype=bool)
            named[_drop_expected_false_hits(single, hit & mine, np.where(mine & ~hit, chance, 0))] = True
            yield TasksMoved(p=p, moved=moved, expected=float(own.sum()), members=single.label_hits(named))


def _shared_by_repeats(evidence: Evidence, hit: Bools) -> Bools:
    """The cells of labels that whole repeats decide, whose tasks therefore do not move independently."""
    cells = evidence.labels.cells
    shared = np.zeros(len(cells), dtype=bool)
    if evidence.layout.repeat is not None:
        tests, sizes = np.unique(cells.test[hit], return_counts=True)
        for test in tests[sizes > 1].tolist():
            variable, code = divmod(test, 1 << 32)
            own = cells.span(variable, code)
            spread = evidence.repeat_spread(variable, code, cells.task[own])
            shared[own] = spread is not None and spread.disagree
    return shared


def _drop_expected_false_hits(single: SingleTasks, hit: Bools, missed: Floats) -> Ints:
    """The group test says that some tasks changed. Estimate how many hits chance alone gives, and drop that
    many of the weakest. `missed` is the chance of a hit in each cell that has none."""
    labels, cells = single.evidence.labels, single.evidence.labels.cells
    luck = np.bincount(cells.variable, missed / (1 - missed.clip(max=0.5)))
    lucky = (luck > _SMALL_TAIL) & (luck > _SMALL_TAIL * np.bincount(cells.variable, hit))
    named = np.flatnonzero(hit & ~lucky[cells.variable])
    if not len(named):
        return np.flatnonzero(hit & (cells.variable == np.bincount(cells.variable[hit]).argmax()))
    named = named[np.argsort(labels.sums.tail[named] * single.weights[named], kind="stable")]
    splits = list(dict.fromkeys(cells.signature[named].tolist()))
    kept = splits[: max(len(splits) - round(luck[~lucky].sum()), 1)]
    return named[np.isin(cells.signature[named], np.array(kept, dtype=np.uint64))]
