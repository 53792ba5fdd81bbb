"""A behaviour is one way in which some of head's runs depart from what base usually does in their task."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from agentdiff.diff.features.actions import OfAction
from agentdiff.diff.features.endings import FAILED_CHECK, NO_TOOL_CALL
from agentdiff.diff.features.layout import Layout
from agentdiff.diff.features.variables import Variable
from agentdiff.diff.findings.changes import Change, is_ordered
from agentdiff.diff.findings.identity import finding_id
from agentdiff.diff.findings.wording import Shown
from agentdiff.diff.report import Finding
from agentdiff.diff.significance.evidence import Evidence
from agentdiff.diff.stats.arrays import Bools, Ints, distinct, in_both, joined, without
from agentdiff.model.actions import action_keys, only_reads

Way = Literal["gained", "lost", "more", "fewer", "other"]
"""Something now happens at all, or not at all; more often, or less; or with another value."""
Role = Literal["action", "result", "setup", "answer", "usage", "outcome"]

_ROLES: dict[str, Role] = {
    "result": "result",
    "output": "answer",
    **dict.fromkeys(("model", "prompt"), "setup"),
    **dict.fromkeys(("tokens", "cost", "duration", "steps", "measure"), "usage"),
    **dict.fromkeys(("pass_rate", "score"), "outcome"),
}
_USUAL = 0.75
"""Base usually does what this share of its runs do, and rarely does what no more than the rest do."""


def role_of(variable: Variable) -> Role:
    """Whether a variable is something that the agent does, is given, or ends up with."""
    if (variable.kind, variable.subject) == ("ending", FAILED_CHECK):
        return "outcome"
    return _ROLES.get(variable.kind, "action")


class Tested(NamedTuple):
    """A change that is a behaviour, and the finding that it leads or is an effect of."""

    change: Change
    finding: Finding


@dataclass(kw_only=True, eq=False)
class Behaviour:
    variable: Variable
    way: Way
    runs: Ints
    """Head's runs that show it, ascending."""
    tested: list[Tested] = field(default_factory=list)

    @property
    def id(self) -> str:
        """Made like the id of a finding across tasks, with another first letter."""
        rising = None if self.way == "other" else self.way in ("gained", "more")
        return "c" + finding_id(self.variable, rising, None)[1:]

    @property
    def role(self) -> Role:
        return role_of(self.variable)

    @property
    def confirmed(self) -> bool:
        return any(each.change.confirmed for each in self.tested)

    @property
    def is_detail(self) -> bool:
        """Whether another behaviour of the same runs would most likely say more."""
        variable = self.variable
        if isinstance(variable, OfAction) and variable.is_detail:
            return True
        if variable.kind == "argument":
            return variable.path in action_keys(variable.tool or "") and variable.aspect == "value"
        return (
            self.way in ("more", "fewer") and variable.kind != "error"
        ) or variable.subject == NO_TOOL_CALL

    @property
    def is_a_read(self) -> bool:
        """Whether it is about a call that only finds something out."""
        return self.variable.aspect == "calls" and only_reads(self.variable.tool or "")

    def share_of(self, runs: Ints) -> float:
        """The share of `runs` that show it."""
        if not len(runs) or not len(self.runs):
            return 0
        return float(
            (self.runs[np.searchsorted(self.runs, runs).clip(max=len(self.runs) - 1)] == runs).mean()
        )


class Baseline:
    """What the runs in `usual` do in each task, and how the runs in `judged` depart from it."""

    def __init__(self, layout: Layout, usual: Bools, judged: Bools) -> None:
        self.layout, self.usual, self.judged = layout, usual, judged
        self._either = usual | judged

    def departures(self, variable: Variable) -> dict[Way, Ints]:
        """The judged runs that depart in each way. A number has no usual value, so it has none."""
        if not len(variable.labels):
            return {}
        task, tasks, observed = self.layout.task, len(self.layout.names), variable.observed
        sizes = np.bincount(task[observed[self.usual[observed]]], minlength=tasks)
        judged = observed[self.judged[observed]]
        judged = judged[sizes[task[judged]] > 0]
        kept = self._either[variable.runs]
        runs, codes = np.divmod(distinct(variable.runs[kept] << 32 | variable.codes[kept]), 1 << 32)
        cells, cell = np.unique(task[runs] << 32 | codes, return_inverse=True)
        shares = np.bincount(cell, self.usual[runs], len(cells)) / sizes[cells >> 32].clip(1)
        is_judged = np.isin(runs, judged)

        def adding(labels: Bools) -> Ints:
            return distinct(runs[is_judged & (labels & (shares <= 1 - _USUAL))[cell]])

        def lacking(labels: Bools) -> Ints:
            usual = labels & (shares >= _USUAL)
            had = np.bincount(np.searchsorted(judged, runs[is_judged & usual[cell]]), minlength=len(judged))
            return np.asarray(judged[had < np.bincount(cells[usual] >> 32, minlength=tasks)[task[judged]]])

        if is_ordered(variable):
            first = cells & 0xFFFFFFFF == 0
            gained, lost = adding(first), lacking(first)
            found: dict[Way, Ints] = {"gained": gained, "lost": lost}
            found["more"], found["fewer"] = (
                without(adding(~first), gained),
                without(lacking(~first), lost),
            )
        else:
            # A run that only makes more calls, or fewer, gains a value or loses one, but does not do both.
            every = np.ones(len(cells), dtype=bool)
            found = {"other": in_both(lacking(every), joined([adding(every), without(judged, runs)]))}
        return {way: own for way, own in found.items() if len(own)}


def behaviours_of_findings(
    findings: Sequence[Finding],
    changes: Mapping[str, Sequence[Change]],
    evidence: Evidence,
    baseline: Baseline,
) -> dict[str, list[Behaviour]]:
    """By finding, its own behaviour and then those of its effects. Findings of one behaviour share it."""
    known: dict[tuple[int, Way], Behaviour] = {}
    found: dict[str, list[Behaviour]] = {}
    for finding in findings:
        for at, change in enumerate(changes.get(finding.id, ())):
            if at and role_of(change.variable) in ("usage", "answer"):
                continue
            way, runs = _way_of(change), _runs_showing(change, evidence, baseline)
            behaviour = known.setdefault(
                (change.number, way), Behaviour(variable=change.variable, way=way, runs=runs)
            )
            behaviour.runs = distinct(joined([behaviour.runs, runs]))
            behaviour.tested.append(Tested(change, finding))
            found.setdefault(finding.id, []).append(behaviour)
    return found


def every_behaviour(evidence: Evidence, baseline: Baseline, roles: Sequence[Role]) -> Iterator[Behaviour]:
    """All that some judged run shows, whether or not a test found it."""
    for number, variable in enumerate(evidence.variables):
        if evidence.source[number] == number and role_of(variable) in roles:
            for way, runs in baseline.departures(variable).items():
                yield Behaviour(variable=variable, way=way, runs=runs)


def _way_of(change: Change) -> Way:
    if not change.ordered:
        return "other"
    if change.variable.numbers is not None or change.codes.any():
        return "more" if change.rising else "fewer"
    return "gained" if change.rising else "lost"


def _runs_showing(change: Change, evidence: Evidence, baseline: Baseline) -> Ints:
    layout, variable = evidence.layout, change.variable
    in_tasks = np.zeros(len(layout.names), dtype=bool)
    in_tasks[change.moved if not change.diffuse and change.moved else change.tasks] = True
    runs = variable.observed[layout.is_head[variable.observed] & in_tasks[layout.task[variable.observed]]]
    if variable.numbers is not None:
        return runs
    if change.ordered:
        showing = runs[np.isin(runs, Shown(change, evidence).holders) == change.rising]
    else:
        showing = in_both(runs, baseline.departures(variable).get("other", runs))
    return showing if len(showing) else runs
