"""The tests of one label or number, added up over tasks."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from agentdiff.diff.features.variables import Variable
from agentdiff.diff.significance import levels
from agentdiff.diff.significance.cells import Tested, signature
from agentdiff.diff.significance.evidence import Evidence
from agentdiff.diff.significance.levels import Hit, adjusted
from agentdiff.diff.stats.arrays import Ints, sizes_of, starts_of
from agentdiff.diff.stats.permutation import TIE

_STRIKING = 0.025
"""A change with no exception is suspected, whatever its p-value, if chance gives one no more often."""

Floors = dict[float, dict[int, list[float]]]
"""By a family's share, then by a test's signature: the smallest tail that it can have in each direction."""


class _Candidate(NamedTuple):
    share: float
    tail: float
    """As if the runs were independent."""
    unanimous: bool
    """No dealing of the runs would have given a smaller tail."""
    code: int
    variable: int
    rising: bool
    tasks: Ints


def across_tasks(evidence: Evidence) -> Iterator[Hit]:
    """Each tail is multiplied by Tarone's count of the tests in its family that could do as well."""
    floors: Floors = defaultdict(dict)
    candidates = [
        found
        for tested in (evidence.labels, evidence.ranks)
        for found in _candidates(evidence, tested, floors)
    ]
    reachable = {share: np.sort(list(ends.values()), axis=None) for share, ends in floors.items()}

    def chance_of(tail: float, share: float) -> float:
        if share in (levels.PASS_RATE_FALL, levels.PASS_RATE_RISE):
            return tail
        return tail * max(int(np.searchsorted(reachable[share], max(tail * TIE, 1e-290), side="right")), 1)

    for found in candidates:
        share, independent = found.share, chance_of(found.tail, found.share)
        # Two tasks of three repeats cannot give a small p-value, however far they move.
        striking = found.unanimous and independent <= _STRIKING
        if adjusted(independent, share) > levels.SUSPECTED and not striking:
            continue
        tail = max(found.tail, evidence.dependent_tail(found.variable, found.code, found.tasks))
        p = adjusted(chance_of(tail, share), share)
        # Most of head's repeats fail where none of base's do: too few repeats to be sure, but worth more.
        in_doubt = share == levels.PASS_RATE_FALL and evidence.layout.cluster is None
        if p <= levels.SUSPECTED or (p < 1 and (in_doubt or (striking and tail == found.tail))):
            task = int(found.tasks[0]) if len(found.tasks) == 1 else None
            yield Hit(p, tail, found.code, task, found.variable, found.rising)


def _candidates(evidence: Evidence, tested: Tested, floors: Floors) -> Iterator[_Candidate]:
    """The tests whose tail is roughly small. Every test, small or not, is entered in `floors`."""
    cells = tested.cells
    own = np.array(evidence.source, dtype=np.int64)[cells.variable] == cells.variable
    kept = np.flatnonzero(evidence.layout.active[cells.task] & own)
    starts = starts_of(cells.test[kept])
    sizes = sizes_of(starts, len(kept))
    variable = cells.variable[kept[starts]]
    share = np.array(list(map(_share_of, evidence.variables)))[variable]
    counted = np.flatnonzero((sizes > 1) | (share != levels.ACROSS_TASKS))
    floor = np.exp(np.add.reduceat(tested.sums.log_floors[kept], starts))
    sums = (np.add.reduceat(column[kept], starts) for column in (cells.pattern, cells.population))
    columns = (column[counted].tolist() for column in (share, signature(*sums), floor))
    for family, key, ends in zip(*columns, strict=True):
        floors[family][key] = ends
    rough = tested.sums.smooth_tails(kept, starts)[0]
    for at in counted[rough[counted] < levels.CONFIRMED].tolist():
        test = kept[starts[at] : starts[at] + sizes[at]]
        tail, rising = tested.sums.combined(test)
        unanimous = (tested.sums.row[test] >= 0).all() and tail <= floor[at, int(rising)] * TIE
        code, tasks = int(cells.code[test[0]]), cells.task[test]
        family = levels.PASS_RATE_RISE if rising and variable[at] == evidence.passed else float(share[at])
        yield _Candidate(family, tail, bool(unanimous), code, int(variable[at]), rising, tasks)


def _share_of(variable: Variable) -> float:
    if variable.kind == "pass_rate":
        return levels.PASS_RATE_FALL
    is_metric = variable.aspect == "number" and variable.tool is None
    return levels.METRICS if is_metric else levels.ACROSS_TASKS
