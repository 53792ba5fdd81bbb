"""Shells and editors by what each call does. A tool with a `command` or an `action` is several tools."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from agentdiff.diff.features.indexed_runs import IndexedRuns, Steps
from agentdiff.diff.features.sampling import sampled_runs
from agentdiff.diff.features.variables import Labels, Variable, counted, flag
from agentdiff.diff.stats.arrays import Ints, distinct, joined
from agentdiff.model.actions import EDIT, SCRIPT, TESTS, action_keys, actions_of
from agentdiff.model.values import rules_at, rules_for

_PROBED_CALLS = 20
_MOST_CALLS = 100_000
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
    tools = _tools_with_actions(indexed)
    kept = sampled_runs(indexed, joined([calls.runs for _, calls in tools]), _MOST_CALLS, _MOST_CALLS)
    for tool, calls in tools:
        rows = np.flatnonzero(kept[calls.runs] & calls.steps.known("arguments"))
        done = calls.steps.take(rows).column("arguments").map(partial(actions_of, tool))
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


def _tools_with_actions(indexed: IndexedRuns) -> list[tuple[str, Steps]]:
    """A few calls from each end show whether a tool has actions. The user's rule for the argument wins."""
    tools = indexed.tools()
    probes = [np.union1d(calls.places[:_PROBED_CALLS], calls.places[-_PROBED_CALLS:]) for _, calls in tools]
    passed = iter(indexed.steps.take(joined(probes)).column("arguments").tolist())
    found = []
    for (tool, calls), probe in zip(tools, probes, strict=True):
        own, rules = [next(passed) for _ in probe], rules_for(tool, indexed.rules)
        keys = action_keys(tool)
        if any(actions_of(tool, each) for each in own) and not any(rules_at(key, rules) for key in keys):
            found.append((tool, calls))
    return found


def _variable(
    tool: str, action: str, programs: tuple[str, ...], labels: Labels, observed: Ints, *, errors: bool
) -> Variable:
    subject = f"{tool}({action})"
    plain = labels.of(
        "error" if errors else "tool", subject, "errors" if errors else "calls", observed, tool=tool
    )
    return OfAction(**vars(plain), action=action, programs=programs)
