"""A change in words and numbers: its before, its after, its size and one line for a person."""

import json
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from rapidfuzz.distance import Prefix

from agentdiff.diff.features.arguments import Json
from agentdiff.diff.features.metrics import Metric
from agentdiff.diff.features.variables import Aspect
from agentdiff.diff.findings.changes import Change
from agentdiff.diff.report import Reading, Size
from agentdiff.diff.significance.evidence import Evidence
from agentdiff.diff.significance.shifts import Shift
from agentdiff.diff.stats.arrays import Ints, distinct
from agentdiff.diff.stats.intervals import share_difference, task_weights
from agentdiff.model import numbers

_LONGEST_VALUE = 60


@dataclass(frozen=True)
class Wording:
    summary: str
    before: Reading
    after: Reading
    size: Size | None
    without_values: str | None = None
    """Set if the rest holds users' values."""


class Shown:
    """The runs that have the changed label, within the change's scope."""

    def __init__(self, change: Change, evidence: Evidence) -> None:
        self.change, self.evidence, self.variable = change, evidence, change.variable

    @cached_property
    def holders(self) -> Ints:
        layout, variable = self.evidence.layout, self.variable
        wanted = np.full(len(layout.names), -1)
        wanted[self.change.scope] = self.change.codes
        return distinct(variable.runs[variable.codes == wanted[layout.task[variable.runs]]])

    @cached_property
    def counts(self) -> tuple[Ints, Ints]:
        """Holders and observed runs, by side and task."""
        layout, scope = self.evidence.layout, self.change.scope
        return layout.count(self.holders)[:, scope], layout.count(self.variable.observed)[:, scope]

    @cached_property
    def readings(self) -> list[Reading]:
        held, runs = self.counts
        weights = task_weights(*runs)
        return [
            Reading(
                text=f"{held[side].sum()}/{runs[side].sum()}",
                value=float(weights @ (held[side] / runs[side]) / weights.sum()),
                runs=int(runs[side].sum()),
            )
            for side in (0, 1)
        ]

    @property
    def size(self) -> Size:
        held, runs = self.counts
        estimate, low, high = share_difference(held[0], runs[0], held[1], runs[1])
        return Size(scale="share", estimate=estimate, low=low, high=high)

    @property
    def runs(self) -> str:
        # Tasks that were picked for having changed would otherwise read as all there are.
        picked = 0 if self.change.across else len(self.change.scope)
        return f"{self.readings[0].text} → {self.readings[1].text} runs" + (
            f" in {picked} tasks" if picked > 1 else ""
        )

    def says(self, summary: str) -> Wording:
        return Wording(summary, self.readings[0], self.readings[1], self.size)

    def either(self, gained: str, more: str, less: str, lost: str) -> str:
        """The word for a label that is new, more common, less common or gone."""
        if self.change.rising:
            return more if self.readings[0].value else gained
        return less if self.readings[1].value else lost

    def swapped(self) -> tuple[list[Hashable], list[Hashable], bool]:
        """In the clearest task: the labels lost, the labels gained, and whether every run agrees."""
        counts = self.evidence.counts
        cells = counts.span(self.change.number)
        cells = cells[counts.task[cells] == self.change.tasks[0]]
        before, after = counts.base[cells] / counts.n_base[cells], counts.head[cells] / counts.n_head[cells]
        moved = after - before
        enough, order = np.abs(moved).max() / 2, np.argsort(-np.abs(moved), kind="stable")
        lost, gained = (order[sign * moved[order] >= enough] for sign in (-1, 1))
        kept = np.flatnonzero((before == 1) & (after == 1))
        if not len(lost) or not len(gained):
            lost, gained = np.concatenate([lost, kept]), np.concatenate([gained, kept])
        old, new = ([self.variable.labels[code] for code in counts.code[cells[at]]] for at in (lost, gained))
        return old, new, bool(np.abs(moved).max() == 1)


def word(change: Change, evidence: Evidence) -> Wording:
    return _WORDINGS[change.variable.aspect](Shown(change, evidence))


def word_shift(metric: Metric, shift: Shift) -> Wording:
    """Such as `input tokens +30%: 1,204 → 1,565`."""
    write = numbers.in_unit(metric.unit)
    before, after = (
        Reading(text=write(value), value=value, runs=runs)
        for value, runs in zip((shift.before, shift.after), shift.runs, strict=True)
    )
    relative = metric.kind != "score" and shift.before > 0 <= shift.after
    moved = (
        numbers.change(shift.before, shift.after)
        if relative
        else "rose"
        if shift.after > shift.before
        else "fell"
    )
    return Wording(f"{metric.label} {moved}: {before.text} → {after.text}", before, after, shift.size)


def value_text(value: Hashable, skip: int = 0) -> str:
    """A value as JSON, from character `skip` of a text, and short enough for one line."""
    if not isinstance(value, str):
        return f"{value:.12g}" if isinstance(value, float) else str(value)[:_LONGEST_VALUE]
    text = ("…" if skip else "") + value[skip : skip + _LONGEST_VALUE]
    text += "…" if len(value) > skip + _LONGEST_VALUE else ""
    return text if isinstance(value, Json) else json.dumps(text, ensure_ascii=False)


def _calls(shown: Shown) -> Wording:
    variable = shown.variable
    name = variable.subject if variable.kind == "tool" else f"{variable.kind} {variable.subject}"
    if not shown.change.codes.any():
        verb = "used" if variable.kind == "skill" else "called"
        how = shown.either(f"now {verb}", f"{verb} more often", f"{verb} less often", f"no longer {verb}")
        return shown.says(f"{name} {how}: {shown.runs}")
    return _per_run(shown, f"{name} calls per run")


def _per_run(shown: Shown, what: str) -> Wording:
    layout, runs = shown.evidence.layout, shown.counts[1]
    weights = task_weights(*runs)
    means = (layout.count(shown.variable.runs)[:, shown.change.scope] / runs) @ weights / weights.sum()
    before, after = (
        Reading(text=numbers.count(mean), value=mean, runs=size)
        for mean, size in zip(means.tolist(), runs.sum(axis=1).tolist(), strict=True)
    )
    return Wording(f"{what}: {before.text} → {after.text}", before, after, shown.size)


def _loop(shown: Shown) -> Wording:
    how = shown.either("now loops", "loops more often", "loops less often", "no longer loops")
    return shown.says(f"{shown.variable.subject} {how}: {shown.runs}")


def _errors(shown: Shown) -> Wording:
    name = shown.variable.tool or f"the {shown.variable.subject}"
    if shown.change.codes.any():
        return _per_run(shown, f"{name} errors per run")
    how = shown.either("now fails", "fails more often", "fails less often", "no longer fails")
    return shown.says(f"{name} {how}: {shown.runs}")


def _order(shown: Shown) -> Wording:
    one, other = shown.variable.tool, shown.variable.other
    if shown.change.rising:
        return shown.says(f"order changed: {one} before {other} in {shown.runs}")
    return shown.says(f"order changed: {other} now comes first; {one} before it in {shown.runs}")


def _key(shown: Shown) -> Wording:
    how = shown.either("added", "passed more often", "passed less often", "dropped")
    return shown.says(f"{shown.variable.tool} args drifted: {shown.variable.path} {how}: {shown.runs}")


def _swap(shown: Shown) -> Wording:
    variable = shown.variable
    old, new, total = shown.swapped()
    skip = _shared_start(old[0], new[0]) if old and new else 0
    is_public = variable.aspect == "type" or variable.kind == "model"
    before, after = (
        Reading(
            text=", ".join(str(label) if is_public else value_text(label, skip) for label in labels[:3])
            or "(varies)",
            runs=reading.runs,
        )
        for labels, reading in zip((old, new), shown.readings, strict=True)
    )
    counts = "" if total else f" (the {'new' if shown.change.rising else 'old'} one in {shown.runs})"
    if variable.kind == "argument":
        lead = _argument_lead(shown) + (": type" if variable.aspect == "type" else "")
    else:
        what = "final answer" if variable.kind == "output" else variable.subject.replace("system_", "system ")
        lead = f"{what} changed" + (" in meaning" if variable.aspect == "meaning" else "")
    hidden = None if is_public else lead + (" changed" if variable.path else "") + counts
    return Wording(f"{lead}: {before.text} -> {after.text}{counts}", before, after, shown.size, hidden)


def _shared_start(old: Hashable, new: Hashable) -> int:
    """How much to skip, so that long texts are shown from just before the point where they part."""
    if not isinstance(old, str) or not isinstance(new, str) or max(len(old), len(new)) <= _LONGEST_VALUE:
        return 0
    return max(Prefix.similarity(old, new) - 20, 0)


def _argument_lead(shown: Shown) -> str:
    return f"{shown.variable.tool} args drifted" + (f": {shown.variable.path}" if shown.variable.path else "")


def _offered(shown: Shown) -> Wording:
    old, new, _ = shown.swapped()
    before, after = (
        dict(offers[0]) if offers and isinstance(offers[0], tuple) else {} for offers in (old, new)
    )
    groups = {
        "added": after.keys() - before.keys(),
        "removed": before.keys() - after.keys(),
        "redefined": {name for name in before.keys() & after.keys() if before[name] != after[name]},
    }
    parts = [f"{how} {numbers.some(sorted(names), 5)}" for how, names in groups.items() if names]
    first, second = (
        Reading(text=numbers.plural(len(offer), "tool"), runs=reading.runs)
        for offer, reading in zip((before, after), shown.readings, strict=True)
    )
    what = shown.variable.subject.replace("tool_definitions", "tool definitions")
    return Wording(f"{what} changed: {'; '.join(parts)}", first, second, shown.size)


def _passed(shown: Shown) -> Wording:
    before, after = (numbers.percent(reading.value) for reading in shown.readings)
    return shown.says(
        f"pass rate {'rose' if shown.change.rising else 'fell'}: {before} → {after} ({shown.runs})"
    )


def _scored(shown: Shown) -> Wording:
    how = shown.either("added", "scores more runs", "scores fewer runs", "removed")
    return shown.says(f"scorer {shown.variable.subject} {how}: {shown.runs}")


def _number(shown: Shown) -> Wording:
    profile = shown.evidence.profile(shown.change.number)
    shift = profile.shift(shown.change.scope)
    assert shift is not None
    plain = word_shift(profile.metric, shift)
    if shown.variable.kind != "argument":
        return plain
    before, after = (
        Reading(text=f"{reading.value:.6g}", value=reading.value, runs=reading.runs)
        for reading in (plain.before, plain.after)
    )
    lead = _argument_lead(shown)
    return Wording(
        f"{lead}: typically {before.text} -> {after.text}", before, after, plain.size, f"{lead} shifted"
    )


_WORDINGS: dict[Aspect, Callable[[Shown], Wording]] = {
    "calls": _calls,
    "loop": _loop,
    "errors": _errors,
    "order": _order,
    "key": _key,
    "value": _swap,
    "meaning": _swap,
    "type": _swap,
    "offered": _offered,
    "passed": _passed,
    "scored": _scored,
    "number": _number,
}
