"""Causes written up as findings, worst first."""

import math
from collections.abc import Iterator
from statistics import NormalDist

import numpy as np

from agentdiff.diff.features.metrics import METRICS, USAGE_KINDS
from agentdiff.diff.features.variables import indices
from agentdiff.diff.findings.changes import Change
from agentdiff.diff.findings.grouping import Cause, Surroundings
from agentdiff.diff.findings.identity import TaskKeys, finding_id
from agentdiff.diff.findings.wording import Shown, Wording, word, word_shift
from agentdiff.diff.privacy import HIDDEN
from agentdiff.diff.report import Direction, Effect, Finding, Kind
from agentdiff.diff.significance.evidence import Evidence
from agentdiff.diff.significance.families import CONFIRMED
from agentdiff.diff.stats.permutation import TIE
from agentdiff.model.settings import Settings

_WORST_FIRST: tuple[tuple[Kind, ...], ...] = (
    ("rule",),
    ("pass_rate",),
    ("score",),
    ("error", "loop"),
    ("argument", "subagent", "skill", "tool", "order"),
    ("cost", "tokens", "steps", "duration", "measure"),
    ("output", "model", "prompt"),
)
_SEVERITY = {kind: rank for rank, kinds in enumerate(_WORST_FIRST) for kind in kinds}
_LESS_IS_BETTER = ("error", "loop", "tokens", "cost", "duration", "steps")
_MOVES_METRICS = ("subagent", "skill", "loop", "error", "tool", "steps")
_EXAMPLES = 10
_NOTICEABLE = 0.1


def write_findings(
    causes: list[Cause], around: Surroundings, keys: TaskKeys, settings: Settings
) -> list[Finding]:
    # Among suspects, the weighted tail knows which ones are the agent's usual noise.
    causes = sorted(causes, key=lambda cause: (cause.lead.strength, cause.lead.rising))
    return in_order([_finding(cause, around, keys, settings) for cause in causes])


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


def _finding(cause: Cause, around: Surroundings, keys: TaskKeys, settings: Settings) -> Finding:
    lead, evidence = cause.lead, around.evidence
    variable, layout = lead.variable, evidence.layout
    task_keys = {keys[task] for task in lead.tasks[:_EXAMPLES]}
    rising = lead.rising if lead.ordered else None
    own_id = finding_id(
        variable, rising, task_keys.pop() if len(task_keys) == 1 and not lead.across else None
    )
    accepted = settings.accepted.get(own_id)
    if accepted is None and variable.kind not in ("pass_rate", "score"):
        accepted = settings.accepted.get(finding_id(variable, rising, None))
    wording, positions = word(lead, evidence), around.positions(lead)
    base_runs, head_runs = _examples(lead, evidence)
    return Finding(
        id=own_id,
        kind=variable.kind,
        task=layout.names[lead.tasks[0]] if len(lead.scope) == 1 else None,
        subject=variable.subject,
        tool=variable.tool,
        path=variable.path or None,
        evidence="confirmed" if lead.confirmed else "suspected",
        p_value=float(f"{max(lead.p, 1e-300):.3g}"),
        summary=_summary(cause, wording, positions, evidence),
        summary_without_values=wording.without_values,
        direction=_direction(lead),
        before=wording.before,
        after=wording.after,
        size=wording.size,
        tasks=tuple(layout.names[task] for task in lead.tasks),
        positions=positions,
        effects=tuple(_effects(cause, evidence)),
        more_runs=None if lead.confirmed else _more_runs(lead, evidence),
        accepted=accepted,
        quarantined=layout.quarantined[lead.tasks[0]],
        base_runs=base_runs,
        head_runs=head_runs,
    )


def _summary(cause: Cause, wording: Wording, positions: tuple[int, ...], evidence: Evidence) -> str:
    variable = cause.lead.variable
    where = f", at position {positions[0]}" if positions and variable.kind == "tool" else ""
    if cause.replacement:
        runs = Shown(cause.lead, evidence).runs
        return f"{variable.subject} replaced by {cause.replacement.variable.subject}: {runs}{where}"
    if variable.kind == "loop":
        calls = [
            word(e, evidence)
            for e in cause.effects
            if (e.variable.kind, e.variable.tool) == ("tool", variable.tool)
        ]
        if calls and "/" not in calls[0].before.text:
            return f"{wording.summary}, {calls[0].before.text} → {calls[0].after.text} calls"
    return wording.summary + ("" if cause.lead.codes.any() else where)


def _direction(change: Change) -> Direction:
    if change.variable.kind in _LESS_IS_BETTER:
        return "worse" if change.rising else "better"
    if change.variable.kind in ("pass_rate", "score") and change.variable.aspect != "scored":
        return "better" if change.rising else "worse"
    return "changed"


def _effects(cause: Cause, evidence: Evidence) -> Iterator[Effect]:
    """What the cause explains, with usage measured over the cause's own tasks."""
    lead = cause.lead
    explained = {
        effect.variable.subject: effect for effect in cause.effects if effect.variable.aspect == "number"
    }
    for metric in METRICS:
        number = evidence.metrics.get(metric.name)
        if number is None or number == lead.number:
            continue
        if metric.name not in explained and lead.variable.kind not in _MOVES_METRICS:
            continue
        shift = evidence.profile(number).shift(lead.scope)
        if shift is None or shift.before == shift.after:
            continue
        tail, rising = evidence.tail(number, 0, lead.scope)
        # Three runs a side fall in order by chance one time in ten, so then the change must be larger.
        least = _NOTICEABLE if tail <= 0.01 else max(_NOTICEABLE, metric.margin / 2)
        noticeable = abs(shift.after - shift.before) >= least * abs(shift.before)
        if metric.name in explained or (tail <= 0.05 * TIE and noticeable and rising == shift.rising):
            yield _effect(metric.kind, metric.name, word_shift(metric, shift))
    seen = {(lead.variable.kind, lead.variable.subject, lead.variable.other)}
    for change in [*filter(None, [cause.replacement]), *cause.effects]:
        variable = change.variable
        if variable.kind not in USAGE_KINDS and (variable.kind, variable.subject, variable.other) not in seen:
            seen.add((variable.kind, variable.subject, variable.other))
            yield _effect(variable.kind, variable.subject, word(change, evidence))


def _effect(kind: Kind, subject: str, wording: Wording) -> Effect:
    if wording.without_values is None:
        return Effect(
            kind=kind,
            subject=subject,
            summary=wording.summary,
            before=wording.before,
            after=wording.after,
            size=wording.size,
        )
    return Effect(kind=kind, subject=subject, summary=wording.without_values, before=HIDDEN, after=HIDDEN)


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
        found.append(tuple(layout.runs[run].key for run in chosen[:_EXAMPLES].tolist()))
    return found


def _more_runs(change: Change, evidence: Evidence) -> int:
    """Further repeats on each side, if the change stays as large as it looks."""
    repeats = int(np.median(evidence.layout.sizes[:, change.scope].min(axis=0)))
    tail = evidence.tail(
        change.number, int(change.codes[0]), change.scope if change.across else indices(change.tasks[:1])
    )[0]
    if not change.across and tail <= 1 / math.comb(2 * repeats, repeats) * TIE:
        # A total change: five repeats confirm it, and each one more covers nearly four times the tasks.
        return max(5 + math.ceil(math.log(max(len(evidence.layout.names) / 20, 1), 4)) - repeats, 1)
    tail = min(max(tail, 1e-12), 0.25)
    seen, needed = (-NormalDist().inv_cdf(level) for level in (tail, tail * CONFIRMED / change.p))
    return max(math.ceil(repeats * ((needed + 0.84) / seen) ** 2) - repeats, 1)
