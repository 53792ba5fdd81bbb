"""Proposes rules that all of a ref's passing runs keep. They are candidates for a person to choose from."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from agentdiff.diff.rules.conditions import CheckedRun
from agentdiff.model.rules import Rule
from agentdiff.model.run import Run

_FEWEST_RUNS = 3
"""A pattern in fewer runs than this is as likely to be chance."""
_IDENTIFIER = re.compile(r"(?:^|_)(?:id|number|code|zip|seed|year)$|[a-z]I[dD]$")


@dataclass(frozen=True)
class Suggestion:
    rule: Rule
    kept_by: int
    """The passing runs that called the tool, or that were offered a tool which the rule forbids."""
    broken_by: int
    """The failing runs that break it."""


def suggest_rules(passing: Sequence[Run], failing: Sequence[Run]) -> list[Suggestion]:
    """Those that the most failing runs break come first."""
    good, bad = ([CheckedRun(run) for run in runs] for runs in (passing, failing))
    callers: dict[str, list[CheckedRun]] = defaultdict(list)
    offered: dict[str, int] = defaultdict(int)
    for run in good:
        for name in {call.step.name for call in run.calls}:
            callers[name].append(run)
        for name in {name for step in run.run.steps for name, _ in step.tool_definitions or ()}:
            offered[name] += 1
    common = {name: runs for name, runs in sorted(callers.items()) if name and len(runs) >= _FEWEST_RUNS}
    candidates = [
        *((rule, len(common[rule.tool])) for rule in _orders(common)),
        *((rule, len(runs)) for name, runs in common.items() for rule in _limits(name, runs)),
        *(
            (Rule(name=f"{name} is never called", tool=name, max_calls=0), runs)
            for name, runs in sorted(offered.items())
            if name not in callers and runs >= _FEWEST_RUNS
        ),
    ]
    suggestions = [
        Suggestion(rule, runs, sum(bool(run.breaches(rule)) for run in bad)) for rule, runs in candidates
    ]
    return sorted(suggestions, key=lambda suggestion: -suggestion.broken_by)


def _orders(callers: dict[str, list[CheckedRun]]) -> Iterator[Rule]:
    def needs(tool: str, earlier: str) -> Rule:
        return Rule(name=f"{tool} needs an earlier {earlier}", tool=tool, after=earlier)

    required = {
        tool: [other for other in callers if other != tool and _all_keep(runs, needs(tool, other))]
        for tool, runs in callers.items()
    }
    for tool, runs in callers.items():
        # "C needs A" follows from "C needs B" and "B needs A".
        implied = {name for other in required[tool] for name in required.get(other, ())}
        for rule in (needs(tool, other) for other in required[tool] if other not in implied):
            keys = sorted(_arguments(tool, runs))
            yield replace(rule, same=[key for key in keys if _all_keep(runs, replace(rule, same=[key]))])


def _limits(tool: str, runs: list[CheckedRun]) -> Iterator[Rule]:
    if _all_keep(runs, once := Rule(name=f"{tool} is called at most once", tool=tool, max_calls=1)):
        yield once
    for key, values in sorted(_arguments(tool, runs).items()):
        numbers = {
            value for value in values if isinstance(value, int | float) and not isinstance(value, bool)
        }
        if len(numbers) > 1 and not _IDENTIFIER.search(key):
            rule = Rule(name=f"{tool}.{key} stays in its range", tool=tool, argument=key, max=max(numbers))
            yield from [rule] if _all_keep(runs, rule) else []


def _arguments(tool: str, runs: list[CheckedRun]) -> dict[str, list[object]]:
    values = defaultdict(list)
    for call in (call for run in runs for call in run.calls_of(tool)):
        for key, value in call.step.arguments.items() if isinstance(call.step.arguments, dict) else ():
            values[key].append(value)
    return values


def _all_keep(runs: list[CheckedRun], rule: Rule) -> bool:
    readable = [run for run in runs if not run.lost_steps]
    return (
        bool(readable)
        and not any(run.problems(rule) for run in readable)
        and not any(run.breaches(rule) for run in runs)
    )
