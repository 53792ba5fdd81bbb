"""From tests to changes: one for each variable and direction, with only the evidence that is its own."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from agentdiff.diff.features.variables import Variable, indices
from agentdiff.diff.findings.identity import TaskKeys
from agentdiff.diff.findings.moved import leaning_tasks, moved_tasks, shows_beyond
from agentdiff.diff.gates.budgets import limits_of
from agentdiff.diff.significance.evidence import Evidence
from agentdiff.diff.significance.levels import CONFIRMED, Hit
from agentdiff.diff.stats.arrays import Ints
from agentdiff.diff.stats.permutation import TIE
from agentdiff.model.settings import Budgets

_UNORDERED = ("value", "meaning", "type", "offered")
_MANY_TASKS = 3
_NOTICEABLE = 0.1


@dataclass(frozen=True, kw_only=True, eq=False)
class Change:
    variable: Variable
    number: int
    """The variable's index in the evidence."""
    scope: Ints
    """The tasks that it is about."""
    codes: Ints
    """For each task of `scope`, the label that changed."""
    tasks: list[int]
    """The tasks that lean its way, the clearest first."""
    moved: list[int]
    """Those of them in which it stands out."""
    overall: Hit | None
    """The test across tasks, if that is its evidence."""
    own: dict[int, Hit]
    """The tests of single tasks."""
    diffuse: bool = False
    """It was found by adding tasks up, and no few of them explain it."""
    minor: bool = False
    """A number that moved too little to be a finding. It is told only as an effect."""
    rising: bool
    p: float
    strength: float

    @property
    def task(self) -> int | None:
        """The task that its figures cover, or None if they cover all."""
        return self.tasks[0] if self.overall is None and len(self.tasks) == 1 else None

    @property
    def hits(self) -> list[Hit]:
        return [*filter(None, [self.overall]), *self.own.values()]

    @property
    def confirmed(self) -> bool:
        return self.p <= CONFIRMED * TIE

    @property
    def ordered(self) -> bool:
        """Whether `rising` means more. When a value changes, one label rises as another falls."""
        return is_ordered(self.variable)


def is_ordered(variable: Variable) -> bool:
    return variable.aspect not in _UNORDERED


def changes_of(evidence: Evidence, hits: Sequence[Hit], budgets: Budgets, keys: TaskKeys) -> list[Change]:
    grouped: dict[tuple[int, bool], dict[int | None, Hit]] = defaultdict(dict)
    for hit in sorted(hits, key=_strongest_first):
        ordered = is_ordered(evidence.variables[hit.variable])
        grouped[hit.variable, hit.rising and ordered].setdefault(hit.task, hit)
    changes: list[Change] = []
    for (number, _), by_task in grouped.items():
        found = list(by_task.values())
        if evidence.variables[number].numbers is None:
            changes += _merged(evidence, found, keys)
        elif large := _large_enough(evidence, found, budgets):
            changes += _merged(evidence, large, keys)
        else:
            minor = [hit for hit in found if _moves_by(evidence, hit, _NOTICEABLE, drift=0)]
            changes += (replace(change, minor=True) for change in _merged(evidence, minor, keys))
    return changes


def in_tasks(evidence: Evidence, hits: Sequence[Hit]) -> Change:
    """One change made of single tasks' tests. Its p-value is the weakest, so that it holds for each."""
    own = {hit.task: hit for hit in hits if hit.task is not None}
    return Change(
        variable=evidence.variables[hits[0].variable],
        number=hits[0].variable,
        scope=indices(list(own)),
        codes=indices([hit.code for hit in own.values()]),
        tasks=list(own),
        moved=list(own),
        overall=None,
        own=own,
        rising=hits[0].rising,
        p=max(hit.p for hit in hits),
        strength=hits[0].strength,
    )


def _strongest_first(hit: Hit) -> tuple[float, float, bool, int, int]:
    """A value that goes ties with the one that comes, but for rounding. The one that comes is reported."""
    p, strength = (round(float(np.log(max(chance, 1e-300))), 4) for chance in (hit.p, hit.strength))
    return p, strength, not hit.rising, hit.code, hit.variable


def _large_enough(evidence: Evidence, hits: list[Hit], budgets: Budgets) -> list[Hit]:
    """A number must also move by more than its margin, or than its budget if that is tighter."""
    metric = evidence.profile(hits[0].variable).metric
    margin = min(metric.margin, limits_of(budgets).get(metric.name, np.inf) / 100)
    return [hit for hit in hits if _moves_by(evidence, hit, margin, metric.drift * margin / metric.margin)]


def _moves_by(evidence: Evidence, hit: Hit, margin: float, drift: float) -> bool:
    profile = evidence.profile(hit.variable)
    shift = profile.shift(evidence.active if hit.task is None else indices([hit.task]))
    return bool(shift and shift.matters(margin, profile.metric.floor, drift) and shift.rising == hit.rising)


def _merged(evidence: Evidence, hits: list[Hit], keys: TaskKeys) -> Iterator[Change]:
    active = evidence.layout.active
    wide = next((hit for hit in hits if hit.task is None), None)
    yield from (in_tasks(evidence, [hit]) for hit in hits if hit.task is not None and not active[hit.task])
    local = [hit for hit in hits if hit.task is not None and active[hit.task]]
    sure = [hit for hit in local if hit.confirmed]
    if wide and (wide.confirmed or not sure):
        members = sure or local
        diffuse = not members or shows_beyond(evidence, wide, [hit.task for hit in members], sure=bool(sure))
        # One task that is as sure by itself says more than a figure across all of them.
        if diffuse or (wide.confirmed and len(sure) != 1):
            yield _across(evidence, wide, local, diffuse=diffuse)
            return
    for alike in (sure, [hit for hit in local if not hit.confirmed]):
        together: dict[str | None, list[Hit]] = defaultdict(list)
        for hit in alike:
            together[None if len(alike) >= _MANY_TASKS or hit.task is None else keys[hit.task]].append(hit)
        yield from (in_tasks(evidence, hits) for hits in together.values())


def _across(evidence: Evidence, wide: Hit, local: list[Hit], *, diffuse: bool) -> Change:
    variable, layout = evidence.variables[wide.variable], evidence.layout
    own = {hit.task: hit for hit in local if hit.task is not None}
    leaning = leaning_tasks(evidence, wide)
    if variable.aspect in ("number", "passed"):
        scope = np.flatnonzero(layout.count(variable.observed).min(axis=0) > 0)
    else:
        scope = evidence.counts.task[evidence.counts.span(wide.variable, wide.code)]
    codes = dict.fromkeys(scope[layout.active[scope]].tolist(), wide.code)
    # Tasks that changed under another label, as from 3 calls to 4 where the rest went from 1 to 2.
    known = set(leaning)
    others = {task: hit.code for task, hit in own.items() if task not in known}
    codes |= others
    moved = moved_tasks(evidence, wide, list(own))
    return Change(
        variable=variable,
        number=wide.variable,
        scope=indices(list(codes)),
        codes=indices(list(codes.values())),
        tasks=[*leaning, *others] if diffuse else list(dict.fromkeys([*moved, *own])),
        moved=list(dict.fromkeys([*moved, *own])),
        overall=wide,
        own=own,
        diffuse=diffuse,
        rising=wide.rising,
        p=wide.p,
        strength=wide.strength,
    )
