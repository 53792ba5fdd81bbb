"""Holds a run to its task's expectations. Each rule yields the reasons why the run fails it."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from agentdiff.capture.worker.jobs import Observed, Score
from agentdiff.model.numbers import dollars
from agentdiff.runner.harnesses.suite.schema import Check, Task

_OUTPUT: dict[str, tuple[Callable[[str, str], object], str]] = {
    "output_contains": (lambda value, output: value.lower() in output.lower(), "does not contain"),
    "output_not_contains": (lambda value, output: value.lower() not in output.lower(), "contains"),
    "output_equals": (lambda value, output: value.strip() == output.strip(), "is not"),
    "output_regex": (re.search, "does not match"),
}


def failures(task: Task, run: Observed) -> list[str]:
    return [reason for rule in (_tools, _arguments, _budgets, _output) for reason in rule(task, run)]


def change_failures(task: Task, metrics: Mapping[str, float]) -> Iterator[str]:
    for check in task.checks_of("git-diff"):
        if not metrics:
            yield "git could not measure the change"
        else:
            yield from (
                each.violation for each in check.config.assertions.applied_to(metrics) if not each.passed
            )


def score_failures(check: Check, score: Score) -> Iterator[str]:
    if score.value is None:
        yield f"scorer {check.score_name} raised {score.error}"
    elif score.value is False:
        yield f"scorer {check.score_name} returned False"
    elif check.min_score is not None and score.value < check.min_score:
        yield f"scorer {check.score_name} gave {score.value:g}, below min_score {check.min_score:g}"


def in_order(wanted: list[str], called: list[str]) -> bool:
    remaining = iter(called)
    return all(name in remaining for name in wanted)


def _tools(task: Task, run: Observed) -> Iterator[str]:
    called, wanted, mode = [call.name for call in run.tool_calls], task.expect.tools, task.expect.mode
    if wanted is not None:
        matches = {
            "strict": called == wanted,
            "unordered": Counter(called) == Counter(wanted),
            "subset": in_order(wanted, called),
        }
        if not matches[mode]:
            yield f"called [{', '.join(called)}], expected [{', '.join(wanted)}] ({mode})"
    yield from (
        f"called {name}, which is forbidden" for name in task.expect.forbidden_tools if name in called
    )


def _arguments(task: Task, run: Observed) -> Iterator[str]:
    for tool, wanted in task.expect.args.items():
        given = [call.args for call in run.tool_calls if call.name == tool]
        if not given:
            yield f"never called {tool}"
        elif all(arguments is None for arguments in given):
            yield f"the arguments of {tool} were not recorded; `agentdiff doctor` names the setting"
        elif wanted is not None and not any(_contains(arguments, wanted) for arguments in given):
            yield f"called {tool} with {_json(given[-1])}, expected {_json(wanted)}"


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
        # YAML reads an unquoted date as a date, and a tool's arguments hold it as text.
        return given in (str(wanted), wanted.isoformat(), wanted.isoformat().replace("+00:00", "Z"))
    return bool(given == wanted)


def _budgets(task: Task, run: Observed) -> Iterator[str]:
    expect = task.expect
    if expect.max_tool_calls is not None and len(run.tool_calls) > expect.max_tool_calls:
        yield f"made {len(run.tool_calls)} tool calls, over max_tool_calls {expect.max_tool_calls}"
    if expect.max_steps is not None and run.steps > expect.max_steps:
        yield f"took {run.steps} steps, over max_steps {expect.max_steps}"
    if expect.max_cost_usd is not None:
        if run.cost_usd is None:
            yield "has no cost data, so max_cost_usd cannot be met; price its model under [prices]"
        # A sum of floats can land a hair above a limit that it equals.
        elif run.cost_usd > expect.max_cost_usd + 1e-12:
            yield f"cost {dollars(run.cost_usd)}, over max_cost_usd {expect.max_cost_usd:g}"


def _output(task: Task, run: Observed) -> Iterator[str]:
    for check in task.checks:
        if check.type in _OUTPUT:
            holds, complaint = _OUTPUT[check.type]
            if not holds(check.value, run.output or ""):
                yield f"output {complaint} {check.value!r}"


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str, skipkeys=True)
