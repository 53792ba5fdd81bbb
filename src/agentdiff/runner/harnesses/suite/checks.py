"""Checks a run against its task's expectations. Each check yields the reasons why the run fails it."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from agentdiff.capture.worker.jobs import Observed, Score
from agentdiff.diff.rules.conditions import CheckedRun, Unknown
from agentdiff.model.numbers import dollars
from agentdiff.model.rules import Rule
from agentdiff.model.run import Run, Step
from agentdiff.runner.harnesses.suite.schema import Check, Expect, Task

_OUTPUT: dict[str, tuple[Callable[[str, str], object], str]] = {
    "output_contains": (lambda value, output: value.lower() in output.lower(), "does not contain"),
    "output_not_contains": (lambda value, output: value.lower() not in output.lower(), "contains"),
    "output_equals": (lambda value, output: value.strip() == output.strip(), "is not"),
    "output_regex": (re.search, "does not match"),
}


class Failure(NamedTuple):
    check: str
    """The name of the expectation or check, which holds no users' values."""
    reason: str


def failures(task: Task, run: Observed) -> list[Failure]:
    return [failure for check in (_tool_calls, _budgets, _output) for failure in check(task, run)]


def change_failures(task: Task, metrics: Mapping[str, float]) -> Iterator[Failure]:
    for check in task.checks_of("git-diff"):
        if not metrics:
            yield Failure("git-diff", "git could not measure the change")
        else:
            yield from (
                Failure("git-diff", each.violation)
                for each in check.config.assertions.applied_to(metrics)
                if not each.passed
            )


def score_failures(check: Check, score: Score) -> Iterator[Failure]:
    if score.value is None:
        yield Failure(check.score_name, f"scorer {check.score_name} raised {score.error}")
    elif score.value is False:
        yield Failure(check.score_name, f"scorer {check.score_name} returned False")
    elif check.min_score is not None and score.value < check.min_score:
        yield Failure(
            check.score_name,
            f"scorer {check.score_name} gave {score.value:g}, below min_score {check.min_score:g}",
        )


def _rules_of(expect: Expect) -> Iterator[Rule]:
    """What a task expects of its tool calls, in the terms of `[[rules]]`."""
    yield Rule(name="tools", sequence=expect.tools, mode=expect.mode)
    yield from (Rule(name="forbidden_tools", tool=name, max_calls=0) for name in expect.forbidden_tools)
    for tool, wanted in expect.args.items():
        yield Rule(name="args", tool=tool, called_with=wanted, min_calls=1 if wanted is None else None)
    yield Rule(name="max_tool_calls", max_calls=expect.max_tool_calls)


def _tool_calls(task: Task, run: Observed) -> Iterator[Failure]:
    steps = [Step(kind="tool", name=call.name, arguments=call.args) for call in run.tool_calls]
    checked = CheckedRun(Run(task=task.id, steps=steps))
    for rule in _rules_of(task.expect):
        for problem in checked.problems(rule):
            # A task has only two outcomes, so an expectation that cannot be checked is not met.
            if isinstance(problem, Unknown):
                yield Failure(rule.name, f"{problem.reason}; `agentdiff doctor` names the setting")
            else:
                yield Failure(
                    rule.name,
                    problem.summary + (" (max_tool_calls)" if rule.name == "max_tool_calls" else ""),
                )


def _budgets(task: Task, run: Observed) -> Iterator[Failure]:
    expect = task.expect
    if expect.max_steps is not None and run.steps > expect.max_steps:
        yield Failure("max_steps", f"took {run.steps} steps, over max_steps {expect.max_steps}")
    if expect.max_cost_usd is not None:
        if run.cost_usd is None:
            yield Failure(
                "max_cost_usd",
                "has no cost data, so max_cost_usd cannot be met; price its model under [prices]",
            )
        # A sum of floats can land a hair above a limit that it equals.
        elif run.cost_usd > expect.max_cost_usd + 1e-12:
            yield Failure(
                "max_cost_usd", f"cost {dollars(run.cost_usd)}, over max_cost_usd {expect.max_cost_usd:g}"
            )


def _output(task: Task, run: Observed) -> Iterator[Failure]:
    for check in task.checks:
        if check.type in _OUTPUT:
            holds, complaint = _OUTPUT[check.type]
            if not holds(check.value, run.output or ""):
                yield Failure(check.type, f"output {complaint} {check.value!r}")
