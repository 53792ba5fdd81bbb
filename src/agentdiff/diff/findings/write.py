"""Chains of changes written up as findings, worst first."""

import math
from collections.abc import Iterator
from statistics import NormalDist

import numpy as np

from agentdiff.diff.features.endings import CUT_OFF, STEP_LIMIT
from agentdiff.diff.features.metrics import USAGE_KINDS
from agentdiff.diff.features.variables import Variable, indices
from agentdiff.diff.findings.accepted import with_acceptance
from agentdiff.diff.findings.changes import Change
from agentdiff.diff.findings.grouping import CallContext, Chain
from agentdiff.diff.findings.identity import TaskKeys, finding_id, former_ids
from agentdiff.diff.findings.wording import Shown, Wording, new_values, word
from agentdiff.diff.privacy import HIDDEN
from agentdiff.diff.report import Direction, Effect, Finding, Kind
from agentdiff.diff.significance.evidence import Evidence
from agentdiff.diff.significance.levels import CONFIRMED
from agentdiff.diff.stats.permutation import TIE
from agentdiff.model.settings import Settings

_WORST_FIRST: tuple[tuple[Kind, ...], ...] = (
    ("rule",),
    ("pass_rate",),
    ("score",),
    ("error", "loop", "ending"),
    ("argument", "subagent", "skill", "tool", "order"),
    ("result",),
    ("cost", "tokens", "steps", "duration", "measure"),
    ("output", "model", "prompt"),
)
_SEVERITY = {kind: rank for rank, kinds in enumerate(_WORST_FIRST) for kind in kinds}
_LESS_IS_BETTER = ("error", "loop", "tokens", "cost", "duration", "steps")
_EXAMPLES = 10


def write_findings(
    chains: list[Chain], around: CallContext, keys: TaskKeys, settings: Settings
) -> list[Finding]:
    """One for each chain, in the order of the chains."""
    return [_finding(chain, around, keys, settings) for chain in chains]


def in_order(findings: list[Finding]) -> list[Finding]:
    """Worst first, one for each id. Suspects keep the order that they came in."""

    def place(finding: Finding) -> tuple[bool, bool, bool, tuple[int, int]]:
        suspected = finding.evidence == "suspected"
        severity = (0, 0) if suspected else (_SEVERITY[finding.kind], -len(finding.tasks))
        return finding.waived, suspected, finding.direction == "better", severity

    unique: dict[str, Finding] = {}
    for finding in sorted(findings, key=place):
        unique.setdefault(finding.id, finding)
    return list(unique.values())


def _finding(chain: Chain, around: CallContext, keys: TaskKeys, settings: Settings) -> Finding:
    lead, evidence = chain.lead, around.evidence
    variable, layout = lead.variable, evidence.layout
    task_keys = {keys[task] for task in lead.tasks[:_EXAMPLES]}
    rising = lead.rising if lead.ordered else None
    own_id = finding_id(
        variable, rising, task_keys.pop() if len(task_keys) == 1 and lead.overall is None else None
    )
    wording, positions = word(lead, evidence), around.positions(lead)
    base_runs, head_runs = _examples(lead, evidence)
    finding = Finding(
        id=own_id,
        kind=variable.kind,
        task=None if lead.task is None else layout.names[lead.task],
        subject=variable.subject,
        tool=variable.tool,
        path=variable.path or None,
        evidence="confirmed" if lead.confirmed else "suspected",
        p_value=rounded(lead.p),
        summary=_summary(chain, wording, positions, evidence),
        summary_without_values=wording.without_values,
        direction=_direction(lead),
        before=wording.before,
        after=wording.after,
        size=wording.size,
        tasks=tuple(layout.names[task] for task in lead.moved),
        positions=positions,
        effects=tuple(_effects(chain, evidence)),
        more_runs=None if lead.confirmed else _more_runs(lead, evidence),
        quarantined=layout.quarantined[lead.tasks[0]],
        base_runs=base_runs,
        head_runs=head_runs,
        new_values=new_values(lead, evidence),
    )
    former = former_ids(variable, layout, lead.tasks[0], keys[lead.tasks[0]])
    across_id = finding_id(variable, rising, None)
    return with_acceptance(finding, across_id=across_id, settings=settings, former_ids=former)


def _summary(chain: Chain, wording: Wording, positions: tuple[int, ...], evidence: Evidence) -> str:
    variable = chain.lead.variable
    where = f", at position {positions[0]}" if positions and variable.kind == "tool" else ""
    if chain.replacement:
        claim = f"{variable.subject} replaced by {chain.replacement.variable.subject}"
        return Shown(chain.lead, evidence).says(claim).summary + where
    return wording.summary + ("" if chain.lead.codes.any() else where)


def _direction(change: Change) -> Direction:
    if (
        change.variable.kind in _LESS_IS_BETTER
        or change.variable.aspect == "errors"
        or _ends_badly(change.variable)
    ):
        return "worse" if change.rising else "better"
    if change.variable.kind in ("pass_rate", "score") and change.variable.aspect != "scored":
        return "better" if change.rising else "worse"
    return "changed"


def _ends_badly(variable: Variable) -> bool:
    return variable.kind == "ending" and variable.subject in (STEP_LIMIT, CUT_OFF)


def _effects(chain: Chain, evidence: Evidence) -> Iterator[Effect]:
    """What the chain explains, each with the figures and the p-value of its own test."""
    seen = {(chain.lead.variable.kind, chain.lead.variable.subject, chain.lead.variable.other)}
    usage_first = sorted(
        chain.effects, key=lambda change: (not change.confirmed, change.variable.kind not in USAGE_KINDS)
    )
    names = evidence.layout.names
    for change in [*usage_first, *filter(None, [chain.replacement])]:
        variable = change.variable
        if (variable.kind, variable.subject, variable.other) in seen:
            continue
        seen.add((variable.kind, variable.subject, variable.other))
        wording = word(change, evidence)
        public = wording.without_values is None
        yield Effect(
            kind=variable.kind,
            subject=variable.subject,
            summary=wording.without_values or wording.summary,
            before=wording.before if public else HIDDEN,
            after=wording.after if public else HIDDEN,
            size=wording.size if public else None,
            evidence="confirmed" if change.confirmed else "suspected",
            p_value=rounded(change.p),
            task=None if change.task is None else names[change.task],
            tasks=tuple(names[task] for task in change.moved),
        )


def rounded(p: float) -> float:
    """To three digits, and never to zero, which is kept for what was observed and not tested."""
    return float(f"{max(p, 1e-300):.3g}")


def _examples(change: Change, evidence: Evidence) -> list[tuple[str, ...]]:
    """On each side of the clearest task, the runs that show what the finding says of that side."""
    layout, variable = evidence.layout, change.variable
    mine = layout.task[variable.observed] == change.tasks[0]
    runs, found = variable.observed[mine], []
    for side in (0, 1):
        on_side = layout.is_head[runs] == side
        if variable.numbers is None:
            fits = np.isin(runs, Shown(change, evidence).holders) == (change.rising == bool(side))
            chosen = runs[on_side & fits] if (on_side & fits).any() else runs[on_side]
        else:
            values = variable.numbers[mine][on_side]
            chosen = runs[on_side][np.argsort(np.abs(values - np.median(values)), kind="stable")]
        found.append(layout.keys(chosen[:_EXAMPLES]))
    return found


def _more_runs(change: Change, evidence: Evidence) -> int:
    """Further repeats on each side, if the change stays as large as it looks."""
    repeats = int(np.median(evidence.layout.sizes[:, change.scope].min(axis=0)))
    tail = evidence.tail(
        change.number, int(change.codes[0]), change.scope if change.overall else indices(change.tasks[:1])
    )[0]
    if not change.overall and tail <= 1 / math.comb(2 * repeats, repeats) * TIE:
        # A total change: five repeats confirm it, and each one more covers nearly four times the tasks.
        return max(5 + math.ceil(math.log(max(len(evidence.layout.names) / 20, 1), 4)) - repeats, 1)
    tail = min(max(tail, 1e-12), 0.25)
    seen, needed = (-NormalDist().inv_cdf(level) for level in (tail, tail * CONFIRMED / change.p))
    return max(math.ceil(repeats * ((needed + 0.84) / seen) ** 2) - repeats, 1)
