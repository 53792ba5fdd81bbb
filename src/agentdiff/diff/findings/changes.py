"""From tests to changes: one for each variable and direction, over the tasks where it happened."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from agentdiff.diff.features.variables import Variable, indices
from agentdiff.diff.findings.identity import TaskKeys
from agentdiff.diff.gates.budgets import limits_of
from agentdiff.diff.significance.evidence import Evidence
from agentdiff.diff.significance.families import CONFIRMED, Hit
from agentdiff.diff.stats.arrays import Ints
from agentdiff.diff.stats.permutation import TIE
from agentdiff.model.settings import Budgets

_UNORDERED = ("value", "meaning", "type", "offered")
_MANY_TASKS = 3


@dataclass(frozen=True, kw_only=True, eq=False)
class Change:
    variable: Variable
    number: int
    """The variable's index in the evidence."""
    scope: Ints
    """The tasks that it is measured over."""
    codes: Ints
    """For each task of `scope`, the label that changed."""
    tasks: list[int]
    """The tasks that show it, the clearest first."""
    across: bool
    """It was found by adding tasks up, and no few of them explain it."""
    rising: bool
    p: float
    strength: float

    @property
    def confirmed(self) -> bool:
        return self.p <= CONFIRMED * TIE

    @property
    def ordered(self) -> bool:
        """Whether `rising` means more. When a value changes, one label rises as another falls."""
        return self.variable.aspect not in _UNORDERED


def changes_of(evidence: Evidence, hits: Sequence[Hit], budgets: Budgets, keys: TaskKeys) -> list[Change]:
    """`hits` are strongest first."""
    grouped: dict[tuple[int, bool], dict[int | None, Hit]] = defaultdict(dict)
    for hit in hits:
        ordered = evidence.variables[hit.variable].aspect not in _UNORDERED
        grouped[hit.variable, hit.rising and ordered].setdefault(hit.task, hit)
    changes: list[Change] = []
    for by_task in grouped.values():
        wide = by_task.pop(None, None)
        local = list(by_task.values())
        if evidence.variables[(wide or local[0]).variable].numbers is not None:
            wide, local = _large_enough(evidence, wide, local, budgets)
        changes += _merged(evidence, wide, local, keys)
    return changes


def _large_enough(
    evidence: Evidence, wide: Hit | None, local: list[Hit], budgets: Budgets
) -> tuple[Hit | None, list[Hit]]:
    """A number must also move by more than its margin, or than its budget if that is tighter."""
    any_hit = wide or local[0]
    profile = evidence.profile(any_hit.variable)
    metric = profile.metric
    margin = min(metric.margin, limits_of(budgets).get(metric.name, np.inf) / 100)
    drift = metric.drift * margin / metric.margin

    def stands(tasks: Ints) -> bool:
        shift = profile.shift(tasks)
        return bool(shift and shift.matters(margin, metric.floor, drift) and shift.rising == any_hit.rising)

    wide = wide if wide and stands(np.flatnonzero(evidence.layout.active)) else None
    return wide, [hit for hit in local if hit.task is not None and stands(indices([hit.task]))]


def _merged(evidence: Evidence, wide: Hit | None, local: list[Hit], keys: TaskKeys) -> Iterator[Change]:
    active = evidence.layout.active
    yield from (_in_tasks(evidence, [hit]) for hit in local if not active[hit.task])
    local = [hit for hit in local if active[hit.task]]
    sure = [hit for hit in local if hit.p <= CONFIRMED * TIE]
    if wide and (wide.p <= CONFIRMED * TIE or not sure):
        members = local if len(local) > len(sure) and _beyond(evidence, wide, sure) else sure
        if members and not _beyond(evidence, wide, members):
            yield _in_tasks(evidence, members, wide.p)
        else:
            yield _across(evidence, wide, local)
        return
    for alike in (sure, [hit for hit in local if hit.p > CONFIRMED * TIE]):
        together: dict[str | None, list[Hit]] = defaultdict(list)
        for hit in alike:
            together[None if len(alike) >= _MANY_TASKS or hit.task is None else keys[hit.task]].append(hit)
        yield from (_in_tasks(evidence, hits) for hits in together.values())


def _beyond(evidence: Evidence, wide: Hit, members: list[Hit]) -> bool:
    """Whether a change across tasks still shows when the tasks of `members` are left out."""
    others = np.setdiff1d(np.flatnonzero(evidence.layout.active), [hit.task for hit in members])
    tail, rising = evidence.tail(wide.variable, wide.code, others)
    sure = all(hit.p <= CONFIRMED * TIE for hit in members)
    return rising == wide.rising and tail <= (0.01 if sure and members else 0.1)


def _in_tasks(evidence: Evidence, hits: list[Hit], p: float = 1) -> Change:
    tasks = [hit.task for hit in hits if hit.task is not None]
    return Change(
        variable=evidence.variables[hits[0].variable],
        number=hits[0].variable,
        scope=indices(tasks),
        codes=indices([hit.code for hit in hits]),
        tasks=tasks,
        across=False,
        rising=hits[0].rising,
        p=min(p, hits[0].p),
        strength=hits[0].strength,
    )


def _across(evidence: Evidence, wide: Hit, local: list[Hit]) -> Change:
    variable, layout = evidence.variables[wide.variable], evidence.layout
    tested = evidence.tested(wide.variable)
    cells = tested.cells.span(wide.variable, wide.code)
    cells = cells[(tested.sums.excess[cells] > 0 if wide.rising else tested.sums.excess[cells] < 0)]
    showing = tested.cells.task[cells[np.argsort(tested.sums.tail[cells], kind="stable")]]
    if variable.aspect in ("number", "passed"):
        scope = np.flatnonzero(layout.count(variable.observed).min(axis=0) > 0)
    else:
        scope = evidence.counts.task[evidence.counts.span(wide.variable, wide.code)]
    codes = dict.fromkeys(scope[layout.active[scope]].tolist(), wide.code)
    # Tasks that changed under another label, as from 3 calls to 4 where the rest went from 1 to 2.
    others = {hit.task: hit.code for hit in local if hit.task is not None and hit.task not in showing}
    codes |= others
    return Change(
        variable=variable,
        number=wide.variable,
        scope=indices(list(codes)),
        codes=indices(list(codes.values())),
        tasks=[*showing[layout.active[showing]].tolist(), *others],
        across=len(codes) > 1,
        rising=wide.rising,
        p=min(wide.p, local[0].p if local else 1),
        strength=wide.strength,
    )
