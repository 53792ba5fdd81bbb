"""A behaviour in words: a headline, and the size of the change. Neither holds users' values."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from agentdiff.diff.causes.behaviours import Baseline, Behaviour
from agentdiff.diff.features import endings
from agentdiff.diff.features.actions import OfAction
from agentdiff.diff.features.variables import Variable, indices
from agentdiff.diff.findings.changes import Change
from agentdiff.diff.findings.wording import Shown, word
from agentdiff.diff.report import Count
from agentdiff.diff.report import Evidence as Certainty
from agentdiff.diff.significance.evidence import Evidence
from agentdiff.diff.stats.arrays import without
from agentdiff.model import numbers
from agentdiff.model.actions import EDIT, TESTS

_ENDINGS = {
    endings.STEP_LIMIT: ("Stops at the step limit", "Stops at the step limit less often"),
    endings.CUT_OFF: ("The answer is cut off", "The answer is cut off less often"),
    endings.REFUSAL: ("Refuses", "Refuses less often"),
    endings.NO_TOOL_CALL: ("Calls no tool at all", "Goes without tools less often"),
}
_COUNTED = {
    "calls": "called in",
    "errors": "fails in",
    "loop": "loops in",
    "ending": "in",
    "order": "in that order in",
    "key": "present in",
}


class Figures(NamedTuple):
    text: str
    base: Count | None = None
    head: Count | None = None
    evidence: Certainty | None = None


def headline(behaviour: Behaviour) -> str:
    variable, way = behaviour.variable, behaviour.way
    name, rising = variable.subject, way in ("gained", "more")
    if variable.aspect == "calls":
        return _calls(variable, way)
    if variable.kind == "ending":
        return _ENDINGS.get(name, (f"Ends with {name}", f"Ends with {name} less often"))[not rising]
    if variable.kind == "result" and variable.aspect == "errors":
        return f"{name} answers with an error" + ("" if rising else " less often")
    if variable.kind == "error":
        subject = name if variable.tool else "The run" if name == "run" else "A model request"
        return f"{subject} fails" + {"gained": "", "more": " more often"}.get(way, " less often")
    if variable.kind == "loop":
        return f"Loops on {name}" + ("" if rising else " less often")
    if variable.kind == "order":
        first, second = (variable.tool, variable.other) if rising else (variable.other, variable.tool)
        return f"Calls {first} before {second}"
    if variable.kind in ("argument", "result"):
        return _value(variable, way)
    if variable.metric:
        return (
            f"{variable.metric.label[:1].upper()}{variable.metric.label[1:]} {'rose' if rising else 'fell'}"
        )
    if variable.kind == "output":
        return "Gives another answer"
    agent, _, what = name.rpartition(".")
    return f"The {what.replace('_', ' ')}{agent and f' of {agent}'} changed"


def _calls(variable: Variable, way: str) -> str:
    verb, name = "Calls", variable.subject
    if isinstance(variable, OfAction) and variable.programs:
        verb, name = "Runs", variable.action
        if variable.action == TESTS:
            name = f"the tests ({numbers.some(variable.programs, 2)})"
        elif variable.action == EDIT:
            verb, name = "Makes", f"edits through {variable.tool}"
    elif variable.kind != "tool":
        verb, name = "Uses", f"the {variable.kind} {name}"
    if way == "lost":
        return f"Skips {name}"
    return f"{verb} {name}" + {"more": " more often", "fewer": " less often"}.get(way, "")


def _value(variable: Variable, way: str) -> str:
    tool, path = variable.tool, variable.path
    if variable.aspect == "key":
        if variable.kind == "result":
            return f"{tool} {'now returns' if way == 'gained' else 'no longer returns'} {path}"
        return f"Passes {path} to {tool}" if way == "gained" else f"Does not pass {path} to {tool}"
    which = {"more": "a higher", "fewer": "a lower"}.get(
        way, "another type of" if variable.aspect == "type" else "another"
    )
    if variable.kind == "result":
        return f"{tool} returns {which} {path or 'result'}"
    return f"Passes {which} {path or 'argument'} to {tool}"


def figures(
    behaviour: Behaviour,
    changes: Sequence[Change],
    evidence: Evidence,
    baseline: Baseline,
    *,
    has_more_tasks: bool,
) -> Figures:
    """The size of the tested `changes` of a behaviour: in their one task, or else over every matched task."""
    change = next((change for change in changes if change.overall), changes[0])
    tasks = len({task for each in changes for task in each.tasks})
    is_wider = tasks > 1 or has_more_tasks
    shown = Shown(change, evidence, over_all_tasks=is_wider)
    if behaviour.variable.numbers is not None:
        size = _shift(change, evidence)
    else:
        size = _per_run(shown) if behaviour.way in ("more", "fewer") else _share(behaviour, shown, baseline)
        if not change.overall and is_wider:
            size = size._replace(text=f"in {numbers.plural(tasks, 'task')}; over all tasks, {size.text}")
    return size._replace(evidence="confirmed" if change.confirmed else "suspected")


def _shift(change: Change, evidence: Evidence) -> Figures:
    metric = change.variable.metric
    if metric and not change.variable.tool:
        return Figures(word(change, evidence).summary.removeprefix(metric.label).strip())
    # The size of a shift in an argument or a result would give its values away.
    return Figures(f"in {numbers.plural(len(change.moved), 'task')}" if change.moved else "across tasks")


def _per_run(shown: Shown) -> Figures:
    shift, what = shown.mean(shown.variable.runs), shown.variable.aspect
    if (shift.after > shift.before) == shown.change.rising:
        return Figures(f"{numbers.count(shift.before)} → {numbers.count(shift.after)} {what} per run")
    # The mean went the other way, so the count that was tested is given.
    shown.holders = shown.variable.holders(code := int(shown.change.codes.max()))
    return _counted(f"{code + 1} or more {what} in", shown)


def _share(behaviour: Behaviour, shown: Shown, baseline: Baseline) -> Figures:
    variable = behaviour.variable
    if behaviour.way == "other":
        everyone = Baseline(baseline.layout, baseline.usual, np.ones_like(baseline.usual))
        departing = everyone.departures(variable).get("other", indices([]))
        # Where base has no usual value, the figure is that of the value which was tested.
        if not np.isin(behaviour.runs, departing).any():
            return _counted(f"the {'new' if shown.change.rising else 'old'} one in", shown)
        shown.holders = departing
        return _counted("the new one in" if behaviour.role == "setup" else "a new value in", shown)
    shown.holders = variable.holders(0)
    if (variable.aspect, behaviour.way) == ("order", "lost"):
        shown.holders = without(variable.observed, shown.holders)
    return _counted(_COUNTED[variable.aspect], shown)


def _counted(words: str, shown: Shown) -> Figures:
    base, head = (Count(count=count, runs=runs) for count, runs in shown.counts)
    return Figures(f"{words} {shown.runs}", base, head)
