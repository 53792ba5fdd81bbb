"""What a comparison would cost and how long it would take, from stored runs or from one repeat."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from statistics import fmean, median

from msgspec import Struct

from agentdiff.model.errors import ExitStatus
from agentdiff.model.numbers import plural
from agentdiff.model.run import Run
from agentdiff.model.tasks import is_selected
from agentdiff.runner.cache import RepeatCache
from agentdiff.runner.comparison import NothingToCompare
from agentdiff.runner.evaluator import EvaluatorFiles
from agentdiff.runner.plan import Plan, make_plan
from agentdiff.runner.process.environment import repeat_start_ns
from agentdiff.runner.process.harness import Harness
from agentdiff.runner.request import Request
from agentdiff.runner.session import harness_for, lanes_for, open_session, reader_for
from agentdiff.runs.scan import Reader


class Amount(Struct, kw_only=True, frozen=True):
    passes: int
    """The number of repeats. This name and `one_pass` are those of the JSON output."""
    runs: int
    tokens: float | None
    cost_usd: float | None
    duration_ms: float | None


class Estimate(Struct, kw_only=True, frozen=True):
    source: str
    one_pass: Amount
    comparison: Amount
    at_most: Amount
    """If confirmation reran every task as often as --max-runs allows."""


def estimate_comparison(request: Request, *, measure: bool) -> Estimate:
    plan = make_plan(request)
    harness = harness_for(plan)
    reader = reader_for(plan)
    source, one = (None if measure else _from_store(plan, reader)) or _from_one_repeat(plan, harness, reader)
    cache = RepeatCache(plan, harness, reader)
    cached = (
        len({result.repeat for side in plan.sides for result in cache.repeats(side)}) if request.cache else 0
    )
    # With changed evals, one ref also runs once under its own.
    changed = EvaluatorFiles(plan, harness).differing(plan.base.commit, plan.head.commit)
    more = (1 if changed and request.evaluator != "each" else 0) - cached
    lanes = lanes_for(plan, harness)
    return Estimate(
        source=source,
        one_pass=one,
        comparison=_times(one, 2 * request.runs + more, lanes),
        at_most=_times(one, 2 * plan.max_runs + more, lanes),
    )


def _from_store(plan: Plan, reader: Reader) -> tuple[str, Amount] | None:
    for side in reversed(plan.sides):
        if runs := [run for run in reader.runs(side.ref) if is_selected(run.task, plan.tasks)]:
            return f"{plural(len(runs), 'stored run')} of {side.name}", _typical_repeat(
                runs, _wall_time_ms(runs)
            )
    return None


def _from_one_repeat(plan: Plan, harness: Harness, reader: Reader) -> tuple[str, Amount]:
    with open_session(plan, harness, reader) as session:
        session.run({plan.head: 1}, plan.tasks)
    if session.stopped == "interrupted":
        raise NothingToCompare("interrupted", ExitStatus.INTERRUPTED)
    [result] = session.results
    if result.fault:
        raise NothingToCompare(
            f"nothing to project from: the repeat {result.fault.detail}", ExitStatus.CANNOT_COMPARE
        )
    return "one repeat of head", _typical_repeat(result.exported, duration_ms=result.seconds * 1000)


def _typical_repeat(runs: Sequence[Run], duration_ms: float | None) -> Amount:
    """Task by task, because the stored repeats that confirmed a change ran only some of the tasks."""
    by_task = defaultdict(list)
    for run in runs:
        by_task[run.task].append(run)
    each_repeat = {
        task: max(Counter(run.repeat or run.key for run in own).values()) for task, own in by_task.items()
    }

    def total(value: Callable[[Run], float | None]) -> float | None:
        known = {task: [v for run in own if (v := value(run)) is not None] for task, own in by_task.items()}
        return sum(fmean(known[task]) * each_repeat[task] for task in known) if all(known.values()) else None

    return Amount(
        passes=1,
        runs=sum(each_repeat.values()),
        tokens=total(_tokens),
        cost_usd=total(lambda run: run.cost_usd),
        duration_ms=duration_ms or total(lambda run: run.duration_ms),
    )


def _wall_time_ms(runs: Sequence[Run]) -> float | None:
    """From the start of a whole repeat to the end of its last run, which counts start-up and overlap."""
    by_repeat = defaultdict(list)
    for run in runs:
        by_repeat[run.repeat or ""].append(run)
    tasks, times = {run.task for run in runs}, []
    for repeat, own in by_repeat.items():
        started = repeat_start_ns(repeat)
        if (
            started
            and {run.task for run in own} == tasks
            and all((run.start_ns or 0) >= started for run in own)
        ):
            times.append(max(((run.start_ns or 0) - started) / 1e6 + (run.duration_ms or 0) for run in own))
    return median(times) if times else None


def _tokens(run: Run) -> int | None:
    return (
        None
        if run.input_tokens is None or run.output_tokens is None
        else run.input_tokens + run.output_tokens
    )


def _times(one: Amount, repeats: int, lanes: int) -> Amount:
    return Amount(
        passes=repeats,
        runs=one.runs * repeats,
        tokens=one.tokens and one.tokens * repeats,
        cost_usd=one.cost_usd and one.cost_usd * repeats,
        duration_ms=one.duration_ms and one.duration_ms * math.ceil(repeats / lanes),
    )
