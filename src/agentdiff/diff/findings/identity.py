"""A finding's id: the same on any machine, yet made of nothing that a posted report hides.

Any digest of a prompt that is the same everywhere can be checked against a guess. So a task that is named
after its prompt enters the id as the tools that its base runs always call, which the report shows anyway.
"""

import hashlib
import json
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from agentdiff.diff.features.layout import Layout
from agentdiff.diff.features.variables import Variable
from agentdiff.model.values import argument_values

ID = re.compile(r"f[0-9a-f]{9}")


class TaskKeys(dict[int, str]):
    """What stands for each task in an id."""

    def __init__(self, layout: Layout) -> None:
        self._layout, self._private = layout, set(layout.private)

    def __missing__(self, task: int) -> str:
        layout = self._layout
        if layout.names[task] not in self._private:
            return f"task {layout.names[task]}"
        first = int(np.searchsorted(layout.task, task))
        runs = layout.runs[first : first + layout.sizes[0, task]]
        always = set.intersection(*({step.name for step in run.tool_calls} for run in runs))
        self[task] = f"tools {json.dumps(sorted(always))}"
        return self[task]


def finding_id(variable: Variable, rising: bool | None, task_key: str | None) -> str:
    """`rising` is None where neither way is more, and `task_key` is None across tasks."""
    if variable.kind == "argument" and variable.aspect != "key":
        rising = None
    presence = variable.aspect in ("key", "scored")
    parts = [variable.kind, variable.subject, variable.other, presence, rising, task_key]
    return _id_of(parts)


def former_ids(variable: Variable, layout: Layout, task: int, task_key: str) -> Iterator[str]:
    """The ids that version 0.1 gave to a change at a path such as `users.*`. It spelled out each key."""
    if variable.kind != "argument" or "*" not in (variable.path or ""):
        return
    runs = (layout.runs[at] for at in np.flatnonzero(layout.task == task).tolist())
    calls = (call for run in runs for call in run.tool_calls if call.name == variable.tool)
    shape = re.compile(re.escape(variable.path or "").replace(r"\*", r"[^.\[]+"))
    for path in {value.path for call in calls for value in argument_values(call.arguments)}:
        if shape.fullmatch(path):
            spelled = replace(variable, subject=f"{variable.tool}.{path}")
            # A key that came or went was a finding of its own.
            for each, rising in product((spelled, replace(spelled, aspect="key")), (True, False)):
                yield from (finding_id(each, rising, key) for key in (task_key, None))


def rule_id(name: str) -> str:
    return _id_of(["rule", name])


def _id_of(parts: object) -> str:
    # A letter first, so that no spreadsheet or YAML file reads the id as a number.
    return "f" + hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:9]
