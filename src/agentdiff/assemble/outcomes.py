"""A run's outcome, from all that was said of it."""

from msgspec.structs import replace

from agentdiff.model import Run
from agentdiff_collector.normalize import Evaluation, Outcome


def with_outcome(run: Run, said: list[tuple[int, Outcome]]) -> Run:
    """The latest word on each thing wins. A pass or fail given outright wins over evaluators' labels."""
    passed = case_passed = None
    evaluations: dict[str, Evaluation] = {}
    measures: dict[str, float] = {}
    error = run.error
    for _, outcome in sorted(said, key=lambda each: each[0]):
        passed = passed if outcome.passed is None else outcome.passed
        case_passed = case_passed if outcome.case_passed is None else outcome.case_passed
        evaluations |= {each.name: each for each in outcome.evaluations}
        measures |= outcome.measures or {}
        error = outcome.error or error
    labels = [each.passed for each in evaluations.values() if each.passed is not None]
    verdicts = (passed, case_passed, all(labels) if labels else None)
    return replace(
        run,
        passed=next((verdict for verdict in verdicts if verdict is not None), None),
        scores={name: each.score for name, each in evaluations.items() if each.score is not None},
        scorer_versions={name: each.version for name, each in evaluations.items() if each.version},
        measures=measures,
        error=error,
    )
