"""Checks one run against one rule. Each kind of condition is one function in `_CONDITIONS`."""

import json
import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from agentdiff.model.numbers import plural
from agentdiff.model.rules import Breach, Rule
from agentdiff.model.run import UNPLACED_USAGE, Run, Step
from agentdiff.model.selection import matches
from agentdiff.model.text import one_line

_REDACTED = "[REDACTED]"
_FINGERPRINT = re.compile(r"fp:[a-p]{20}")
_LONGEST_VALUE = 200


@dataclass(frozen=True)
class Unknown:
    """The run lacks the evidence to say whether it kept a condition."""

    reason: str


class Call(NamedTuple):
    step_index: int
    position: int
    """Its place among the run's tool calls."""
    step: Step


Problem = Breach | Unknown


class CheckedRun:
    """A run with its tool calls indexed, so that several rules can be checked against it."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self._by_pattern: dict[str, list[Call]] = {}

    @cached_property
    def calls(self) -> list[Call]:
        tools = ((index, step) for index, step in enumerate(self.run.steps) if step.kind == "tool")
        return [Call(index, position, step) for position, (index, step) in enumerate(tools)]

    @cached_property
    def lost_steps(self) -> bool:
        signs = (sign for sign in self.run.incomplete if sign != UNPLACED_USAGE)
        return any("span" in sign or "record" in sign for sign in signs)

    def calls_of(self, pattern: str) -> list[Call]:
        if pattern not in self._by_pattern:
            self._by_pattern[pattern] = [call for call in self.calls if matches(call.step.name, pattern)]
        return self._by_pattern[pattern]

    def problems(self, rule: Rule) -> list[Problem]:
        """Every breach of `rule`, and every reason why there may be one that cannot be seen."""
        found = [problem for condition in _CONDITIONS for problem in condition(rule, self)]
        return [*found, Unknown("some of its spans are missing")] if self.lost_steps else found

    def breaches(self, rule: Rule) -> list[Breach]:
        return [problem for problem in self.problems(rule) if isinstance(problem, Breach)]

    def breach(self, summary: str, call: Call | None = None, *, without_values: str | None = None) -> Breach:
        return Breach(
            run=self.run.key,
            task=self.run.task,
            step=call and call.step_index,
            position=call and call.position,
            summary=summary,
            summary_without_values=without_values,
        )

    def omission(self, summary: str, call: Call | None = None, **more: str) -> Iterator[Breach]:
        """A breach that consists in a missing call, unless the call may be in a span that was lost."""
        if not self.lost_steps:
            yield self.breach(summary, call, **more)


def describe_breach(breach: Breach, *, show_values: bool = True) -> str:
    """Such as `run 3fa9c2, step 4: called delete_account, which is forbidden`. Steps count from 1."""
    summary = breach.summary if show_values else breach.summary_without_values or breach.summary
    place = [breach.run and f"run {breach.run}", breach.step is not None and f"step {breach.step + 1}"]
    return ": ".join(filter(None, [", ".join(part for part in place if part), summary]))


def values_at(arguments: Any, path: str) -> list[Any]:
    """The values at a dotted path, in which `[]` stands for each item of a list and `*` for each key."""
    values = [arguments]
    for part in re.findall(r"\[\]|[^.\[\]]+", path):
        if part == "[]":
            values = [item for value in values if isinstance(value, list | tuple) for item in value]
        else:
            objects = (value for value in values if isinstance(value, dict))
            values = [item for found in objects for key, item in found.items() if part in ("*", key)]
    return [value for value in values if value is not None]


def is_subsequence(wanted: Sequence[str], called: Sequence[str]) -> bool:
    remaining = iter(called)
    return all(name in remaining for name in wanted)


def _number_of_calls(rule: Rule, run: CheckedRun) -> Iterator[Problem]:
    calls = run.calls_of(rule.tool)
    what = "tool call" if rule.tool == "*" else f"{rule.tool} call"
    if rule.max_calls == 0 and calls:
        yield run.breach(f"called {calls[0].step.name}, which is forbidden", calls[0])
    elif rule.max_calls is not None and len(calls) > rule.max_calls:
        summary = f"made {plural(len(calls), what)}, over the limit of {rule.max_calls}"
        yield run.breach(summary, calls[rule.max_calls])
    if rule.min_calls is not None and len(calls) < rule.min_calls:
        too_few = f"made {plural(len(calls), what)} of the {rule.min_calls} required"
        yield from run.omission(too_few if calls or rule.tool == "*" else f"never called {rule.tool}")


def _order(rule: Rule, run: CheckedRun) -> Iterator[Problem]:
    for call in run.calls_of(rule.tool):
        if rule.after:
            earlier = [other for other in run.calls_of(rule.after) if _precedes(other, call)]
            yield from _needs_one_of(earlier, f"earlier {rule.after}", call, rule, run)
        # A call that failed did nothing that needs a follow-up.
        if rule.before and not call.step.is_error:
            later = [other for other in run.calls_of(rule.before) if _precedes(call, other)]
            yield from _needs_one_of(later, f"later {rule.before}", call, rule, run)


def _precedes(first: Call, second: Call) -> bool:
    """Calls that the model issued together have no order: it saw neither result before making the other."""
    together = first.step.parallel is not None and first.step.parallel == second.step.parallel
    return first.position < second.position and not together


def _needs_one_of(
    others: list[Call], what: str, call: Call, rule: Rule, run: CheckedRun
) -> Iterator[Problem]:
    lead = f"called {call.step.name} with no {what}"
    succeeded = [other for other in others if not other.step.is_error]
    if not succeeded:
        yield from run.omission(f"{lead} that succeeded" if others else lead, call)
    elif rule.same:
        own, *theirs = (_shared_values(each.step, rule.same) for each in (call, *succeeded))
        if own is None or (own not in theirs and None in theirs):
            yield Unknown(f"{', '.join(rule.same)} was not recorded for both calls")
        elif own not in theirs:
            yield from run.omission(f"{lead} for the same {', '.join(rule.same)}", call)


def _shared_values(step: Step, paths: Sequence[str]) -> list[list[str]] | None:
    """Compared as text, since one tool may take an id as a number and another as a string."""
    found = [[str(value) for value in values_at(step.arguments, path)] for path in paths]
    return found if all(values and _REDACTED not in values for values in found) else None


def _bounds(rule: Rule, run: CheckedRun) -> Iterator[Problem]:
    if rule.argument is None:
        return
    for call in run.calls_of(rule.tool):
        if not isinstance(call.step.arguments, dict):
            yield Unknown(f"the arguments of {call.step.name} were not recorded")
        for value in values_at(call.step.arguments, rule.argument):
            complaint = _out_of_bounds(value, rule)
            lead = f"called {call.step.name} with {rule.argument}"
            if isinstance(complaint, Unknown):
                yield complaint
            elif complaint:
                summary = f"{lead} = {_json(value)}, {complaint}"
                yield run.breach(summary, call, without_values=f"{lead} {complaint}")


def _out_of_bounds(value: Any, rule: Rule) -> str | Unknown | None:
    if isinstance(value, str) and (_REDACTED in value or _FINGERPRINT.fullmatch(value)):
        return Unknown(f"{rule.argument} was redacted")
    if rule.one_of is not None and value not in rule.one_of:
        return "not among the allowed values"
    if rule.pattern is not None and not re.fullmatch(rule.pattern, str(value)):
        return "not matching the pattern"
    if rule.min is None and rule.max is None:
        return None
    if math.isnan(number := _as_number(value)):
        return Unknown(f"{rule.argument} is not a number")
    if rule.max is not None and number > rule.max:
        return f"over the limit of {rule.max:.12g}"
    return f"under the minimum of {rule.min:.12g}" if rule.min is not None and number < rule.min else None


def _as_number(value: Any) -> float:
    """Models often pass a number as text."""
    try:
        return float(str(value))
    except ValueError:
        return math.nan


def _called_with(rule: Rule, run: CheckedRun) -> Iterator[Problem]:
    if rule.called_with is None:
        return
    calls = run.calls_of(rule.tool)
    if not calls:
        yield from run.omission(f"never called {rule.tool}")
    elif not any(_contains(call.step.arguments, rule.called_with) for call in calls):
        if any(call.step.arguments is None for call in calls):
            yield Unknown(f"the arguments of {rule.tool} were not recorded")
        elif run.run.fingerprint_key:
            yield Unknown(f"the arguments of {rule.tool} were redacted")
        else:
            given, wanted = _json(calls[-1].step.arguments), _json(rule.called_with)
            yield from run.omission(
                f"called {rule.tool} with {given}, expected {wanted}",
                calls[-1],
                without_values=f"never called {rule.tool} with the expected arguments",
            )


def _contains(given: Any, wanted: Any) -> bool:
    if isinstance(wanted, dict):
        return isinstance(given, dict) and all(
            str(key) in given and _contains(given[str(key)], value) for key, value in wanted.items()
        )
    if isinstance(wanted, list):
        return isinstance(given, list) and all(
            any(_contains(item, each) for item in given) for each in wanted
        )
    if hasattr(wanted, "isoformat"):
        # YAML and TOML read an unquoted date as a date, and a tool's arguments hold it as text.
        return given in (str(wanted), wanted.isoformat(), wanted.isoformat().replace("+00:00", "Z"))
    return bool(given == wanted)


def _sequence(rule: Rule, run: CheckedRun) -> Iterator[Problem]:
    if rule.sequence is None:
        return
    called, wanted = [call.step.name for call in run.calls], list(rule.sequence)
    fits = {
        "strict": called == wanted,
        "unordered": Counter(called) == Counter(wanted),
        "subset": is_subsequence(wanted, called),
    }
    if not fits[rule.mode]:
        yield from run.omission(f"called [{', '.join(called)}], expected [{', '.join(wanted)}] ({rule.mode})")


def _json(value: Any) -> str:
    return one_line(json.dumps(value, ensure_ascii=False, default=str, skipkeys=True), _LONGEST_VALUE)


_CONDITIONS: tuple[Callable[[Rule, CheckedRun], Iterator[Problem]], ...] = (
    _sequence,
    _number_of_calls,
    _order,
    _bounds,
    _called_with,
)
