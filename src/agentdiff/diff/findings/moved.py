"""Which tasks to name beside a change across tasks. The test across them says nothing of any one."""

from collections.abc import Sequence

import numpy as np

from agentdiff.diff.significance.evidence import Evidence
from agentdiff.diff.significance.levels import Hit
from agentdiff.diff.stats.arrays import Bools, Ints
from agentdiff.diff.stats.permutation import TIE

_NAMED_BY_CHANCE = 0.02
"""The share of the tasks named that may be there by chance."""


def leaning_tasks(evidence: Evidence, wide: Hit) -> list[int]:
    """The tasks that differ in the direction of `wide` by any amount, the clearest first."""
    return list(evidence.tested(wide.variable).cells.task[_cells(evidence, wide, wide.rising)].tolist())


def shows_beyond(evidence: Evidence, wide: Hit, tasks: Sequence[int | None], *, sure: bool) -> bool:
    """Whether a change across tasks still shows without `tasks`. If those are `sure`, it must be clearer."""
    others = np.setdiff1d(evidence.active, [task for task in tasks if task is not None])
    tail, rising = evidence.tail(wide.variable, wide.code, others)
    return rising == wide.rising and tail <= (0.01 if sure else 0.1)


def moved_tasks(evidence: Evidence, wide: Hit, tested_alone: Sequence[int]) -> list[int]:
    """The tasks whose sides do not overlap and, if the change goes beyond those, others that stand out."""
    tested = evidence.tested(wide.variable)
    cells, opposite = _cells(evidence, wide, wide.rising), _cells(evidence, wide, not wide.rising)
    tasks, tails = tested.cells.task[cells], tested.sums.tail[cells]
    large = np.ones(len(cells), dtype=bool)
    if evidence.variables[wide.variable].numbers is None:
        apart = ~tested.cells.unsteady[cells]
    else:
        large = _beyond_noise(evidence, wide, tasks, tested.cells.task[opposite])
        profile, (low, high) = evidence.profile(wide.variable), ((0, 1) if wide.rising else (1, 0))
        apart = profile.max[low, tasks] < profile.min[high, tasks]
    named = (apart & large) | np.isin(tasks, tested_alone)
    if shows_beyond(evidence, wide, tasks[named].tolist(), sure=bool(named.any())):
        # Unchanged tasks lean either way, so those that lean the other way count half of them.
        by_chance = 2 * len(opposite) * tails / np.arange(1, len(tails) + 1)
        named |= large & (tails <= tails[by_chance <= _NAMED_BY_CHANCE].max(initial=0) * TIE)
    return list(tasks[named].tolist())


def _cells(evidence: Evidence, wide: Hit, rising: bool) -> Ints:
    tested = evidence.tested(wide.variable)
    cells = tested.cells.span(wide.variable, wide.code)
    excess = tested.sums.excess[cells] * (1 if rising else -1)
    cells = cells[(excess > 1e-9) & evidence.layout.active[tested.cells.task[cells]]]
    return cells[np.argsort(tested.sums.tail[cells], kind="stable")]


def _beyond_noise(evidence: Evidence, wide: Hit, tasks: Ints, opposite: Ints) -> Bools:
    """Whether each task's number moved by its margin, and by more than other tasks' moved the other way."""
    profile = evidence.profile(wide.variable)
    before, after = profile.typical if wide.rising else profile.typical[::-1]
    change = (after - before) / np.minimum(np.abs(before), np.abs(after)).clip(1e-12)
    noise = np.quantile(-change[opposite], 1 - _NAMED_BY_CHANCE) if len(opposite) else 0
    return np.asarray(change[tasks] >= max(profile.metric.margin, noise))
