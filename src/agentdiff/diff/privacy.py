"""The copy of a report that may be posted: no argument, answer, prompt or attribute value.

Hidden things get labels that are numbered within one report, so there is no hash to guess at or to match.
"""

import re
from collections.abc import Callable, Mapping
from typing import TypeVar

from msgspec.structs import replace

from agentdiff.diff.report import (
    ArgumentSummary,
    Cause,
    Distributions,
    Finding,
    Origin,
    Pair,
    Reading,
    Report,
)
from agentdiff.model.rules import RuleResult

D = TypeVar("D", bound=Distributions)
HIDDEN = Reading(text="(hidden)")


def task_labels(report: Report) -> dict[str, str]:
    """What each private task is called once values are hidden."""
    matching = report.matching
    taken = {task.task for task in report.tasks} | {*matching.base_only, *matching.head_only}
    word = "group" if matching.unpaired else "task"
    labels = (f"{word} #{number}" for number in range(1, len(taken) + len(report.private_tasks) + 1))
    return dict(zip(report.private_tasks, (label for label in labels if label not in taken), strict=False))


def is_task_label(name: str) -> bool:
    return re.fullmatch(r"(task|group) #\d+", name) is not None


def rule_without_values(result: RuleResult, labels: Mapping[str, str]) -> RuleResult:
    breaches = (
        replace(
            breach,
            task=labels.get(breach.task, breach.task),
            summary=breach.summary_without_values or breach.summary,
            summary_without_values=None,
        )
        for breach in result.breaches
    )
    return replace(result, breaches=tuple(breaches))


def without_values(report: Report) -> Report:
    """`report` with users' values left out. Names of tools, arguments, models and tagged tasks remain."""
    labels = task_labels(report)

    def names(tasks: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(labels.get(task, task) for task in tasks)

    matching = report.matching
    return replace(
        report,
        matching=replace(matching, base_only=names(matching.base_only), head_only=names(matching.head_only)),
        findings=tuple(_finding(finding, names) for finding in report.findings),
        causes=tuple(_cause(cause, names) for cause in report.causes),
        fails_with=None,
        validity=tuple(replace(note, tasks=names(note.tasks)) for note in report.validity),
        overall=_distributions(report.overall),
        tasks=tuple(
            replace(_distributions(task), task=labels.get(task.task, task.task)) for task in report.tasks
        ),
        rules=tuple(rule_without_values(result, labels) for result in report.rules),
        new_tasks=tuple(replace(task, task=labels.get(task.task, task.task)) for task in report.new_tasks),
        removed_tasks=tuple(
            replace(task, task=labels.get(task.task, task.task)) for task in report.removed_tasks
        ),
        replay=report.replay
        and replace(
            report.replay,
            tasks=[replace(task, task=labels.get(task.task, task.task)) for task in report.replay.tasks],
        ),
        private_tasks=(),
        values_shown=False,
    )


def _finding(finding: Finding, names: Callable[[tuple[str, ...]], tuple[str, ...]]) -> Finding:
    if finding.summary_without_values is not None:
        finding = replace(
            finding,
            summary=finding.summary_without_values,
            summary_without_values=None,
            # A rule's readings count runs, whatever its example shows.
            before=finding.before if finding.kind == "rule" else replace(HIDDEN, runs=finding.before.runs),
            after=finding.after if finding.kind == "rule" else replace(HIDDEN, runs=finding.after.runs),
            # A share of runs says nothing of the values. A ratio of them does.
            size=finding.size if finding.size and finding.size.scale == "share" else None,
        )
    return replace(
        finding,
        task=None if finding.task is None else names((finding.task,))[0],
        tasks=names(finding.tasks),
        new_values=(),
        effects=tuple(
            replace(effect, task=effect.task and names((effect.task,))[0], tasks=names(effect.tasks))
            for effect in finding.effects
        ),
        pair=finding.pair and _pair(finding.pair),
    )


def _cause(cause: Cause, names: Callable[[tuple[str, ...]], tuple[str, ...]]) -> Cause:
    origins = tuple(map(_origin, cause.origins))
    return replace(cause, example=None, fails_with=None, tasks=names(cause.tasks), origins=origins)


def _origin(origin: Origin) -> Origin:
    """Lines of the repository's own diff are no secret to the readers of a pull request."""
    public = tuple(line for line in origin.lines if line.public)
    return replace(origin, lines=public, more_lines=origin.more_lines + len(origin.lines) - len(public))


def _pair(pair: Pair) -> Pair:
    fork = pair.fork
    if fork is None or fork.summary_without_values is None:
        return pair
    return replace(pair, fork=replace(fork, summary=fork.summary_without_values, summary_without_values=None))


def _distributions(distributions: D) -> D:
    return replace(distributions, arguments=tuple(map(_argument, distributions.arguments)))


def _argument(argument: ArgumentSummary) -> ArgumentSummary:
    numbered = (replace(count, value=f"value {number}") for number, count in enumerate(argument.values, 1))
    return replace(argument, values=tuple(numbered))
