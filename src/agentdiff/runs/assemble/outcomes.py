"""A run's outcome, from all that was said of it."""

from collections.abc import Collection
from operator import itemgetter
from statistics import fmean

from msgspec.structs import replace

from agentdiff.model.run import Run
from agentdiff.runs.assemble.rows import Fragment
from agentdiff_collector.normalize import Evaluation, Outcome, Usage

_NO_TOTALS = Usage()
_TIME = itemgetter(0)


def with_outcome(run: Run, reported: list[tuple[int, Outcome]]) -> Run:
    """The latest report of each value wins. An explicit pass or fail wins over evaluators' labels.

    An evaluator that judged several of the run's responses gives their mean, and must pass them all.
    """
    passed = case_passed = None
    evaluations: dict[tuple[str, str | None], Evaluation] = {}
    measures: dict[str, float] = {}
    totals = _NO_TOTALS
    error, ending, failed_checks = run.error, run.ending, run.failed_checks
    for _, outcome in sorted(reported, key=_TIME) if len(reported) > 1 else reported:
        passed = passed if outcome.passed is None else outcome.passed
        case_passed = case_passed if outcome.case_passed is None else outcome.case_passed
        for each in outcome.evaluations:
            evaluations[each.name, outcome.response_id] = each
        totals = outcome.totals or totals
        measures |= outcome.measures or {}
        error, ending = outcome.error or error, outcome.ending or ending
        failed_checks = outcome.failed_checks or (() if outcome.passed else failed_checks)
    run = replace(
        run,
        passed=case_passed if passed is None else passed,
        measures=measures,
        input_tokens=totals.input,
        cache_read_tokens=totals.cache_read,
        output_tokens=totals.output,
        cost_usd=totals.cost_usd,
        error=error,
        ending=ending,
        failed_checks=failed_checks and tuple(dict.fromkeys(failed_checks)),
    )
    return _with_evaluations(run, evaluations.values()) if evaluations else run


def _with_evaluations(run: Run, evaluations: Collection[Evaluation]) -> Run:
    broken = {each.name for each in evaluations if each.broken}
    unmet = [each.name for each in evaluations if each.passed is False]
    labels = [each.passed for each in evaluations if each.passed is not None]
    scores: dict[str, list[float]] = {}
    for each in evaluations:
        if each.score is not None:
            scores.setdefault(each.name, []).append(each.score)
    # With an evaluator broken, the others can show a failure but never a success. Counting those failures
    # alone would read as a fall in the pass rate, so the outcome is unknown either way.
    judged = all(labels) if labels and not broken else None
    return replace(
        run,
        passed=judged if run.passed is None else run.passed,
        scores={name: fmean(values) for name, values in scores.items()},
        scorer_versions={each.name: each.version for each in evaluations if each.version},
        failed_checks=tuple(dict.fromkeys([*run.failed_checks, *unmet])),
        broken_scorers=tuple(sorted(broken)),
    )


def outcomes_by_run(groups: list[list[Fragment]], lone: list[Fragment]) -> list[list[tuple[int, Outcome]]]:
    """What was said of each run, given as its fragments.

    An outcome belongs to the response that it names, else to the trace that it is in, else to its run id.
    """
    reported = [
        group[0].outcomes if len(group) == 1 else [each for fragment in group for each in fragment.outcomes]
        for group in groups
    ]
    if not lone and not any(outcome.response_id for outcomes in reported for _, outcome in outcomes):
        return reported
    by_response: dict[str | None, set[int]] = {}
    by_id: dict[str, set[int]] = {}
    for index, group in enumerate(groups):
        by_id.setdefault(group[0].run.run_id, set()).add(index)
        for step in (step for fragment in group for step in fragment.run.steps if step.response_id):
            by_response.setdefault(step.response_id, set()).add(index)

    reported = [[] for _ in groups]
    for index, group in enumerate(groups):
        for each in (each for fragment in group for each in fragment.outcomes):
            named = by_response.get(each[1].response_id, set())
            reported[min(named) if len(named) == 1 else index].append(each)
    for fragment in lone:
        for each in fragment.outcomes:
            for index in by_response.get(each[1].response_id) or by_id.get(fragment.run.run_id) or ():
                if _agrees(fragment.run, groups[index][0].run):
                    reported[index].append(each)
    return reported


def _agrees(a: Run, b: Run) -> bool:
    return all(not x or not y or x == y for x, y in ((a.ref, b.ref), (a.repeat, b.repeat), (a.task, b.task)))
