"""Shells and editors by what each call does. A tool with a `command` or an `action` is several tools."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np

from agentdiff.diff.features.indexed_runs import IndexedRuns, Steps
from agentdiff.diff.features.variables import Labels, Variable, counted, flag
from agentdiff.diff.stats.arrays import Ints, distinct
from agentdiff.model.actions import EDIT, SCRIPT, TESTS, Action, action_keys, actions_of
from agentdiff.model.table import Coded
from agentdiff.model.values import Json, rules_at, rules_for

_MOST_ACTIONS = 60
"""Of one tool. An argument with more values than this holds data, and names no action."""


@dataclass(frozen=True, kw_only=True, eq=False)
class OfAction(Variable):
    """The calls, or the errors, of one action of `tool`."""

    action: str
    programs: tuple[str, ...]
    """For a shell, the programs that count as this action."""

    @property
    def is_detail(self) -> bool:
        """Whether it is one of the many programs with which an agent may as well do the same thing."""
        return (
            bool(self.programs)
            and self.action not in (TESTS, EDIT)
            and (self.action == SCRIPT or " " not in self.action)
        )


def actions(indexed: IndexedRuns) -> Iterator[Variable]:
    """Each counts among the runs that call its tool, so a tool that comes or goes is one change."""
    for tool, calls, rows, done in _done_by_tool(indexed):
        runs, failed = calls.runs[rows], calls.failed[rows]
        codes: dict[str, list[int]] = defaultdict(list)
        programs: dict[str, set[str]] = defaultdict(set)
        for code, own in enumerate(done.values):
            for action in own:
                codes[action.name].append(code)
                programs[action.name].update(filter(None, [action.program]))
        by_shell = any(programs.values())
        if len(codes) < 2 or (len(codes) > _MOST_ACTIONS and not by_shell):
            continue
        callers, alone = distinct(runs), done.test(lambda own: len({action.name for action in own}) == 1)
        for name in sorted(sorted(codes, key=lambda name: -len(codes[name]))[:_MOST_ACTIONS]):
            made = np.isin(done.codes, codes[name])
            if len(doers := distinct(runs[made])) < 2:
                continue
            variable = partial(_variable, tool, name, tuple(sorted(programs[name])))
            # How often a model reaches for one program says little. Whether it does at all says more.
            yield variable(flag(doers) if by_shell else counted(runs[made]), callers, errors=False)
            # A command of several programs does not say which of them failed.
            if (errors := made & failed & alone).any() and (not by_shell or name == EDIT):
                yield variable(counted(runs[errors]), doers, errors=True)


def _done_by_tool(indexed: IndexedRuns) -> Iterator[tuple[str, Steps, Ints, Coded]]:
    """Each tool that may have actions, its calls, the rows of those with arguments, and what each does."""
    passed, tools = indexed.passed, dict(indexed.tools())
    keys = {key for tool in tools for key in action_keys(tool)}
    # A shell may take its command as the whole of its arguments.
    is_text = passed.paths.test("".__eq__) & passed.types.test("text".__eq__)
    saying = np.flatnonzero(passed.paths.test(keys.__contains__) | is_text)
    for tool, own in sorted(passed.tools.take(saying).groups(), key=itemgetter(0)):
        calls, rows, rules = tools[tool], saying[own], rules_for(tool, indexed.rules)
        if any(rules_at(key, rules) for key in action_keys(tool)):
            continue
        known = np.flatnonzero(calls.steps.known("arguments"))
        places = calls.places[known]
        said = Coded.repeated((), len(known))
        for key, at in passed.paths.take(rows).groups():
            values = passed.values.take(rows[at])
            codes = np.full(len(known), len(values.values))
            codes[np.searchsorted(places, passed.calls[rows[at]])] = values.codes
            entries = Coded(codes, [*(((key, value),) for value in values.values), ()])
            both = said.beside(entries)
            said = Coded(both.codes, [before + entry for before, entry in both.values])
        yield tool, calls, known, said.map(partial(_actions_in, tool))


def _actions_in(tool: str, entries: tuple[tuple[str, Any], ...]) -> tuple[Action, ...]:
    arguments = {key: json.loads(value) if isinstance(value, Json) else value for key, value in entries}
    return actions_of(tool, arguments.get("", arguments))


def _variable(
    tool: str, action: str, programs: tuple[str, ...], labels: Labels, observed: Ints, *, errors: bool
) -> Variable:
    subject = f"{tool}({action})"
    plain = labels.of(
        "error" if errors else "tool", subject, "errors" if errors else "calls", observed, tool=tool
    )
    return OfAction(**vars(plain), action=action, programs=programs)
