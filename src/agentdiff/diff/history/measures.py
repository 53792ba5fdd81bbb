"""What a history reads from each run. All of it comes from columns, so no run is built."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from agentdiff.diff.features.metrics import metrics_of
from agentdiff.diff.report import Kind, Unit
from agentdiff.diff.stats.arrays import Bools, Floats
from agentdiff.diff.validity import Coverage
from agentdiff.model.run import CALL_KINDS, LOST_BY_STORE
from agentdiff.model.summaries import loop_outlines
from agentdiff.model.table import RunTable

_MOST_TOOLS = 40
_SMALLEST_CHANGE_IN_PASS_RATE, _SMALLEST_CHANGE_IN_SHARE = 0.02, 0.04


@dataclass(frozen=True, kw_only=True)
class Measure:
    name: str
    kind: Kind
    subject: str
    label: str
    unit: Unit
    values: Floats
    """One for each run. NaN where the run does not say."""
    margin: float
    """The smallest change that matters: a difference for a share, and otherwise a relative change."""
    floor: float = 0
    """The smallest absolute change that matters."""


def measures_of(runs: RunTable) -> Iterator[Measure]:
    """Outcomes first, then usage, then behaviours with the most used tools first."""
    whole = _has_all_its_steps(runs)
    yield Measure(
        name="pass_rate",
        kind="pass_rate",
        subject="pass_rate",
        label="pass rate",
        unit="share",
        values=runs.numbers("passed"),
        margin=_SMALLEST_CHANGE_IN_PASS_RATE,
    )
    for metric in metrics_of(runs):
        if metric.name != "uncached_input_tokens":
            numbers = metric.numbers(runs)
            yield Measure(
                name=metric.name,
                kind=metric.kind,
                subject=metric.name.split(".", 1)[-1],
                label=metric.label,
                unit=metric.unit,
                values=np.where(
                    (whole | (metric.kind == "score")) & (np.abs(numbers) < 1e100), numbers, np.nan
                ),
                margin=metric.margin,
                floor=metric.floor,
            )
    yield from _behaviours(runs, whole)


def _has_all_its_steps(runs: RunTable) -> Bools:
    coverage = Coverage(runs)
    lacking = coverage.signs.test(lambda signs: LOST_BY_STORE in signs)
    # If most runs have holes or no steps, that is how this agent is traced.
    for sign in (coverage.has_holes, coverage.empty):
        lacking |= sign & (2 * sign.sum() <= len(runs))
    return ~lacking


def _behaviours(runs: RunTable, whole: Bools) -> Iterator[Measure]:
    def share(kind: Kind, subject: str, label: str, shown: Bools, known: Bools = whole) -> Measure:
        return Measure(
            name=f"{kind}.{subject}",
            kind=kind,
            subject=subject,
            label=label,
            unit="share",
            values=np.where(known, shown, np.nan),
            margin=_SMALLEST_CHANGE_IN_SHARE,
        )

    steps = runs.steps()
    calls = steps.take(steps.column("kind").test(CALL_KINDS.__contains__))
    failed = calls.column("is_error").test(bool)
    looping = runs.column(loop_outlines).map(
        lambda own: frozenset(tool for tools, _ in own for tool in tools)
    )
    by_tool = sorted(calls.column("name").groups(), key=lambda group: (-len(group[1]), group[0]))
    for tool, own in by_tool[:_MOST_TOOLS]:
        called, erred = (
            np.bincount(calls.run[at], minlength=len(runs)) > 0 for at in (own, own[failed[own]])
        )
        yield share("tool", tool, f"runs that call {tool}", called)
        if erred.any():
            yield share("error", tool, f"runs in which {tool} fails", erred, whole & called)
        if (looped := looping.test({tool}.issubset)).any():
            yield share("loop", tool, f"runs in which {tool} loops", looped)
    if (crashed := runs.known("error")).any():
        yield share("error", "run", "runs that end in an error", crashed, np.ones(len(runs), dtype=bool))
