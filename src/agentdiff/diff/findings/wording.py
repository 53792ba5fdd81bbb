"""A change in words and numbers: its before, its after, its size and one line for a person."""

import json
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from rapidfuzz.distance import Prefix

from agentdiff.diff.features import endings
from agentdiff.diff.features.actions import OfAction
from agentdiff.diff.features.calls import Looping
from agentdiff.diff.features.metrics import Metric
from agentdiff.diff.features.variables import Aspect, indices
from agentdiff.diff.findings.changes import Change
from agentdiff.diff.report import Reading, Size
from agentdiff.diff.significance.evidence import Evidence
from agentdiff.diff.significance.shifts import Shift, mean_shift
from agentdiff.diff.stats.arrays import Ints, distinct
from agentdiff.diff.stats.dependence import RepeatSpread
from agentdiff.model import numbers
from agentdiff.model.actions import EDIT, TESTS
from agentdiff.model.values import Json, is_clipped

_LONGEST_VALUE = 60
_LONG_TEXT = "(a long text)"
_ENDINGS = {
    endings.STEP_LIMIT: "stop at the step limit",
    endings.CUT_OFF: "end in an answer that is cut off",
    endings.REFUSAL: "end in a refusal",
    endings.NO_TOOL_CALL: "call no tool at all",
}


@dataclass(frozen=True)
class Wording:
    summary: str
    before: Reading
    after: Reading
    size: Size | None
    without_values: str | None = None
    """Set if the rest holds users' values."""


class Shown:
    """A change as its figures show it: in its one task, or over every matched task."""

    def __init__(self, change: Change, evidence: Evidence, *, over_all_tasks: bool = False) -> None:
        self.change, self.evidence, self.variable = change, evidence, change.variable
        self.tasks = evidence.active if change.task is None or over_all_tasks else indices([change.task])
        in_some = change.task is None and change.overall is None
        self.where = f" in {numbers.plural(len(change.tasks), 'task')}; over all tasks" if in_some else ""
        """What goes between the claim and its figures, when the claim is only about some of the tasks."""

    @cached_property
    def holders(self) -> Ints:
        """The runs that have the changed label."""
        layout, variable = self.evidence.layout, self.variable
        wanted = np.full(len(layout.names), self.change.codes[0])
        wanted[self.change.scope] = self.change.codes
        return distinct(variable.runs[variable.codes == wanted[layout.task[variable.runs]]])

    @cached_property
    def repeats(self) -> RepeatSpread | None:
        if self.change.task is not None and not self.evidence.layout.repeats_share_tasks:
            return None
        return self.evidence.repeat_spread(self.change.number, int(self.change.codes[0]), self.tasks)

    def mean(self, events: Ints) -> Shift:
        return mean_shift(self.evidence.layout, events, self.variable.observed, self.tasks, self.repeats)

    @cached_property
    def share(self) -> Shift:
        return self.mean(self.holders)

    @cached_property
    def readings(self) -> list[Reading]:
        """Counts of runs, unless tasks ran unequally often, so that a count would disagree with its share."""
        readings = []
        for share, runs in zip((self.share.before, self.share.after), self.share.runs, strict=True):
            text = f"{round(share * runs)}/{runs}" if self.counts_agree else numbers.percent(share)
            readings.append(Reading(text=text, value=share, runs=runs))
        return readings

    @cached_property
    def counts(self) -> list[tuple[int, int]]:
        """For each side, the runs that have the label and the runs that say whether they do."""
        layout = self.evidence.layout
        held, runs = (layout.count(some)[:, self.tasks] for some in (self.holders, self.variable.observed))
        known = runs.min(axis=0) > 0
        return list(
            zip(held[:, known].sum(axis=1).tolist(), runs[:, known].sum(axis=1).tolist(), strict=True)
        )

    @cached_property
    def counts_agree(self) -> bool:
        pooled = [held / runs for held, runs in self.counts]
        return bool(np.allclose(pooled, [self.share.before, self.share.after], rtol=0, atol=1e-9))

    @property
    def size(self) -> Size:
        return self.share.size

    @property
    def runs(self) -> str:
        return f"{self.readings[0].text} → {self.readings[1].text} {'' if self.counts_agree else 'of '}runs"

    def says(self, claim: str) -> Wording:
        return Wording(f"{claim}{self.where}: {self.runs}", self.readings[0], self.readings[1], self.size)

    def either(self, gained: str, more: str, less: str, lost: str) -> str:
        """The word for a label that is new, more common, less common or gone."""
        tasks = self.change.scope if self.where else self.tasks
        before, after = self.evidence.layout.count(self.holders)[:, tasks].sum(axis=1)
        if self.change.rising:
            return more if before else gained
        return less if after else lost

    def swapped(self, task: int | None = None) -> tuple[list[Hashable], list[Hashable], bool]:
        """In `task` or the clearest one: the labels lost, the labels gained, and whether every run agrees."""
        counts = self.evidence.counts
        cells = counts.span(self.change.number)
        cells = cells[counts.task[cells] == (self.change.tasks[0] if task is None else task)]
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


def _word_shift(metric: Metric, shift: Shift, claim: str) -> Wording:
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
    moved = claim + (f" {moved}" if relative else "") if claim else moved
    return Wording(f"{metric.label} {moved}: {before.text} → {after.text}", before, after, shift.size)


def new_values(change: Change, evidence: Evidence) -> tuple[str, ...]:
    """The values that head gained in any task of a change, in full."""
    if change.ordered:
        return ()
    shown = Shown(change, evidence)
    gained = {repr(label) for task in change.moved or change.tasks for label in shown.swapped(task)[1]}
    return tuple(sorted(gained)) or ("(varies)",)


def value_text(value: Hashable, skip: int = 0) -> str:
    """A value as JSON, from character `skip` of a text, and short enough for one line."""
    if not isinstance(value, str):
        return f"{value:.12g}" if isinstance(value, float) else str(value)[:_LONGEST_VALUE]
    text = ("…" if skip else "") + value[skip : skip + _LONGEST_VALUE]
    text += "…" if len(value) > skip + _LONGEST_VALUE else ""
    return text if isinstance(value, Json) else json.dumps(text, ensure_ascii=False)


def values_apart(
    old: Sequence[Hashable], new: Sequence[Hashable], missing: str = "(none)"
) -> tuple[str, str]:
    """The first few values of each side, written so that long texts are seen where they differ."""
    skip = _shared_start(old[0], new[0]) if old and new else 0
    before, after = (", ".join(value_text(each, skip) for each in own[:3]) or missing for own in (old, new))
    return before, after


def _calls(shown: Shown) -> Wording:
    variable = shown.variable
    name = variable.subject if variable.kind == "tool" else f"{variable.kind} {variable.subject}"
    if isinstance(variable, OfAction) and variable.action in (TESTS, EDIT) and variable.programs:
        name = f"{variable.tool}({variable.action}: {numbers.some(variable.programs)})"
    if not shown.change.codes.any():
        verb = "used" if variable.kind == "skill" else "called"
        how = shown.either(f"now {verb}", f"{verb} more often", f"{verb} less often", f"no longer {verb}")
        return shown.says(f"{name} {how}")
    return _per_run(shown, f"{name} calls per run")


def _per_run(shown: Shown, what: str) -> Wording:
    shift = shown.mean(shown.variable.runs)
    before, after = (
        Reading(text=numbers.count(mean), value=mean, runs=runs)
        for mean, runs in zip((shift.before, shift.after), shift.runs, strict=True)
    )
    claim = shown.where and (" rose" if shown.change.rising else " fell") + shown.where
    return Wording(f"{what}{claim}: {before.text} → {after.text}", before, after, shift.size)


def _loop(shown: Shown) -> Wording:
    variable, layout = shown.variable, shown.evidence.layout
    assert isinstance(variable, Looping)
    how = shown.either("now loops", "loops more often", "loops less often", "no longer loops")
    # The length is that of the side that loops more.
    counted = np.isin(variable.runs, shown.holders) & (layout.is_head[variable.runs] == shown.change.rising)
    lengths = " to ".join(map(str, sorted({f(variable.rounds[counted]) for f in (min, max)})))
    return shown.says(f"{variable.subject} {how} ({lengths} times in a row)")


def _errors(shown: Shown) -> Wording:
    name = shown.variable.subject if shown.variable.tool else f"the {shown.variable.subject}"
    if shown.variable.kind == "result":
        return shown.says(
            f"{name} answers with an error in its text {'more' if shown.change.rising else 'less'} often"
        )
    if shown.change.codes.any():
        return _per_run(shown, f"{name} errors per run")
    how = shown.either("now fails", "fails more often", "fails less often", "no longer fails")
    return shown.says(f"{name} {how}")


def _ending(shown: Shown) -> Wording:
    what = _ENDINGS.get(shown.variable.subject, f"end with {shown.variable.subject}")
    return shown.says(f"{shown.either('runs now', 'more runs', 'fewer runs', 'runs no longer')} {what}")


def _order(shown: Shown) -> Wording:
    one, other = shown.variable.tool, shown.variable.other
    now = "" if shown.change.rising else f"{other} now comes first; "
    after = other if shown.change.rising else "it"
    summary = f"order changed{shown.where}: {now}{one} before {after} in {shown.runs}"
    return Wording(summary, shown.readings[0], shown.readings[1], shown.size)


def _key(shown: Shown) -> Wording:
    verb = "returned" if shown.variable.kind == "result" else "passed"
    how = shown.either("added", f"{verb} more often", f"{verb} less often", "dropped")
    return shown.says(f"{_argument_lead(shown)} {how}")


def _swap(shown: Shown) -> Wording:
    variable = shown.variable
    old, new, total = shown.swapped()
    is_public = variable.aspect == "type" or variable.kind == "model"
    texts = values_apart(old, new, "(varies)")
    if is_public:
        texts = ", ".join(map(str, old[:3])) or texts[0], ", ".join(map(str, new[:3])) or texts[1]
    elif _differ_unseen(old, new):
        texts = _LONG_TEXT, _LONG_TEXT
    before, after = (
        Reading(text=text, runs=reading.runs) for text, reading in zip(texts, shown.readings, strict=True)
    )
    which = "new" if shown.change.rising else "old"
    if len(set(shown.change.codes.tolist())) > 1:
        counts = f" (in one of {len(shown.change.tasks)} tasks; their {which} values in {shown.runs})"
    else:
        counts = "" if total and abs(shown.size.estimate) == 1 else f" (the {which} one in {shown.runs})"
    if variable.tool:
        lead = _argument_lead(shown) + (": type" if variable.aspect == "type" else "")
    else:
        what = (
            "final answer"
            if variable.kind == "output"
            else variable.subject.replace("system_", "system ").replace("failed_", "failed ")
        )
        lead = f"{what} changed" + (" in meaning" if variable.aspect == "meaning" else "")
    hidden = None if is_public else lead + (" changed" if variable.path else "") + counts
    values = "far into a long text" if texts[0] == _LONG_TEXT else f"{before.text} -> {after.text}"
    return Wording(f"{lead}: {values}{counts}", before, after, shown.size, hidden)


def _differ_unseen(old: Sequence[Hashable], new: Sequence[Hashable]) -> bool:
    """Whether two clipped texts differ only in the digest that stands for the rest of them."""
    texts = [str(own[0]) for own in (old, new) if own]
    return (
        len(texts) == 2
        and all(map(is_clipped, texts))
        and len({text.rpartition("#")[0] for text in texts}) == 1
    )


def _shared_start(old: Hashable, new: Hashable) -> int:
    """How much to skip, so that long texts are shown from just before the point where they part."""
    if not isinstance(old, str) or not isinstance(new, str) or max(len(old), len(new)) <= _LONGEST_VALUE:
        return 0
    return max(Prefix.similarity(old, new) - 20, 0)


def _argument_lead(shown: Shown) -> str:
    what = "result changed" if shown.variable.kind == "result" else "args drifted"
    return f"{shown.variable.tool} {what}" + (f": {shown.variable.path}" if shown.variable.path else "")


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
    counts = f" ({shown.runs})" if shown.counts_agree else ""
    summary = (
        f"pass rate {'rose' if shown.change.rising else 'fell'}{shown.where}: {before} → {after}{counts}"
    )
    return Wording(summary, shown.readings[0], shown.readings[1], shown.size)


def _scored(shown: Shown) -> Wording:
    how = shown.either("added", "scores more runs", "scores fewer runs", "removed")
    return shown.says(f"scorer {shown.variable.subject} {how}")


def _number(shown: Shown) -> Wording:
    profile = shown.evidence.profile(shown.change.number)
    shift = profile.shift(shown.tasks, shown.repeats)
    assert shift is not None
    claim = shown.where and ("rose" if shown.change.rising else "fell") + shown.where
    plain = _word_shift(profile.metric, shift, claim)
    if shown.variable.tool is None:
        # The tables give the median of all runs, which is another number.
        differs = len(shown.tasks) > 1 and not profile.by_mean
        return replace(plain, summary=f"{plain.summary} (mean of task medians)") if differs else plain
    before, after = (
        Reading(text=f"{reading.value:.6g}", value=reading.value, runs=reading.runs)
        for reading in (plain.before, plain.after)
    )
    lead = _argument_lead(shown)
    return Wording(
        f"{lead}{shown.where}: typically {before.text} -> {after.text}",
        before,
        after,
        plain.size,
        f"{lead} shifted",
    )


_WORDINGS: dict[Aspect, Callable[[Shown], Wording]] = {
    "calls": _calls,
    "loop": _loop,
    "errors": _errors,
    "order": _order,
    "ending": _ending,
    "key": _key,
    "value": _swap,
    "meaning": _swap,
    "type": _swap,
    "offered": _offered,
    "passed": _passed,
    "scored": _scored,
    "number": _number,
}
