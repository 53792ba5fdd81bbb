"""From a repeat's attempts to the outcome of each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain, repeat

from agentdiff.capture.worker.jobs import Attempt, Observed, Score, ScoringJob
from agentdiff.importers.outcomes.result import Result
from agentdiff.importers.traces.result_shapes import SUITE_VERSION
from agentdiff.model.run import Run
from agentdiff.runner.harnesses.suite.checks import Failure, change_failures, failures, score_failures
from agentdiff.runner.harnesses.suite.evidence import Evidence, evidence_of
from agentdiff.runner.harnesses.suite.schema import Check, Task
from agentdiff.runner.harnesses.suite.suite import Suite
from agentdiff_collector.records import Record

_UNANSWERED = Score(value=None, version=None, error="a fatal error, or timed out")


@dataclass(frozen=True, kw_only=True)
class GradedRun:
    observed: Observed
    result: Result
    failures: list[str]
    duration_ms: float
    records: Sequence[Record]


def grade_attempts(
    suite: Suite,
    attempts: Sequence[Attempt],
    exported: Sequence[Run],
    score: Callable[[ScoringJob], list[Score]],
) -> list[GradedRun]:
    tasks = {task.id: task for task in suite.content.tasks}
    cases = []
    for attempt in attempts:
        task = tasks[attempt.task]
        evidence = evidence_of(attempt, task.turns or task.input, exported)
        cases.append((task, attempt, evidence, [] if attempt.error else task.checks_of("python")))
    requests = [(check.value, evidence.observed) for _, _, evidence, scorers in cases for check in scorers]
    scores = chain(score(ScoringJob(requests)) if requests else (), repeat(_UNANSWERED))
    return [
        _graded(suite, task, attempt, evidence, [(check, next(scores)) for check in scorers])
        for task, attempt, evidence, scorers in cases
    ]


def _graded(
    suite: Suite, task: Task, attempt: Attempt, evidence: Evidence, scored: list[tuple[Check, Score]]
) -> GradedRun:
    if attempt.error:
        failed = [Failure("", f"the agent raised {attempt.error}")]
    else:
        failed = [*failures(task, evidence.observed), *change_failures(task, attempt.change)]
        failed += [failure for check, score in scored for failure in score_failures(check, score)]
    versions = {check.score_name: score.version for check, score in scored if score.version}
    result = Result(
        task=task.id,
        passed=not failed,
        scores={check.score_name: float(score.value) for check, score in scored if score.value is not None},
        scorer_versions={**versions, SUITE_VERSION: suite.hash},
        measures=attempt.change,
        error=attempt.error,
        failed_checks=list(dict.fromkeys(failure.check for failure in failed if failure.check)),
    )
    return GradedRun(
        observed=evidence.observed,
        result=result,
        failures=[failure.reason for failure in failed],
        duration_ms=(attempt.turns[-1].end_ns - attempt.turns[0].start_ns) / 1e6,
        records=[*evidence.records, *map(result.record_for, evidence.runs)],
    )
