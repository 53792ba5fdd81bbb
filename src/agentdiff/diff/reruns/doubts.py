"""What the first runs leave in doubt, and how much they count when fresh runs are tested.

Given the first runs, fresh ones have their usual distribution, whatever was picked to run again. A doubt is
confirmed when its fresh tail, times a factor from the first runs, is small. The factors of one sort of doubt
are such that their reciprocals add up to 1 on average when nothing changed, so the sort keeps to its share
of the 5%. The rarer a doubt would be by chance, the less the fresh runs have to show.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from agentdiff.diff.analysis import Analysis
from agentdiff.diff.report import Report
from agentdiff.diff.reruns.plan import STEEP_FALL, TWO_FAILURES, spreading_failures, steep_falls
from agentdiff.diff.significance import levels
from agentdiff.diff.significance.evidence import Evidence
from agentdiff.diff.significance.levels import Hit, adjusted
from agentdiff.diff.stats.arrays import Ints, distinct
from agentdiff.diff.stats.permutation import TIE


@dataclass(frozen=True, kw_only=True)
class Doubt:
    hit: Hit
    """What the first runs showed."""
    p_value: Callable[[float], float]
    """From the fresh runs' tail in the same direction, the adjusted p-value of both rounds."""
    stands: bool
    """It keeps the verdict from being green until the fresh runs exclude it."""


def doubts_of(first: Analysis, report: Report) -> Iterator[Doubt]:
    """The four sorts have the same part of what the first look left of the 5%."""
    share, results = _unspent(first) / 4, first.results
    yield from _steep_falls(first.evidence, steep_falls(report), share)
    if spreading_failures(report) and (passed := first.evidence.passed) is not None:
        tail = first.evidence.tail(passed, 0, first.evidence.active)[0]
        hit = Hit(1, tail, 0, None, passed, False)
        yield Doubt(hit=hit, p_value=partial(_fisher, tail, share), stands=True)
    suspects, splits = _once(results.suspects), _once(results.splits)
    expected = first.single_tasks.expected_clean_splits
    for key, hit in splits.items():
        yield Doubt(hit=hit, p_value=partial(_product, expected, share), stands=key in suspects)
    others = [hit for key, hit in suspects.items() if key not in splits]
    for hit in others:
        # Chance gives a suspect as clear as this one at most this often.
        rarity = max(hit.p, levels.SUSPECTED)
        yield Doubt(hit=hit, p_value=partial(_product, rarity * len(others), share), stands=True)


def _once(hits: list[Hit]) -> dict[tuple[int, int | None], Hit]:
    """One for each variable in each task. A value that comes and one that goes are the same doubt."""
    ordered = sorted(hits, key=lambda hit: (hit.p, not hit.rising, hit.code), reverse=True)
    return {(hit.variable, hit.task): hit for hit in ordered}


def _product(factor: float, share: float, tail: float) -> float:
    return adjusted(factor * tail, share)


def _fisher(first: float, share: float, tail: float) -> float:
    """Fisher's combination of two tails, where the second exists only if the first is small enough."""
    product = min(max(first * tail, 1e-300), TWO_FAILURES)
    return adjusted(product * (1 + math.log(TWO_FAILURES / product)), share)


def _steep_falls(evidence: Evidence, names: list[str], share: float) -> Iterator[Doubt]:
    if not names or evidence.passed is None:
        return
    cells, sums = evidence.labels.cells, evidence.labels.sums
    outcomes = cells.span(evidence.passed, 0)
    expected, wanted = _expected_weight(evidence, outcomes), set(names)
    for at in outcomes.tolist():
        if evidence.layout.names[cells.task[at]] in wanted:
            tail = float(sums.tail[at])
            hit = Hit(1, tail, 0, int(cells.task[at]), evidence.passed, False)
            yield Doubt(hit=hit, p_value=partial(_product, tail * expected, share), stands=True)


def _expected_weight(evidence: Evidence, outcomes: Ints) -> float:
    """The mean, when nothing changed, of the reciprocal tails of all steep falls added up."""
    sums, exact = evidence.labels.sums, outcomes[evidence.labels.sums.row[outcomes] >= 0]
    cells, pmf = evidence.labels.cells, sums.pmf[sums.row[exact]]
    head = (cells.head - sums.outcome)[exact, None] + np.arange(pmf.shape[1])
    base = (cells.base + cells.head)[exact, None] - head
    steep = (base / cells.n_base[exact, None] - head / cells.n_head[exact, None]) * TIE >= STEEP_FALL
    return max(float((steep * pmf / pmf.cumsum(axis=1).clip(1e-300)).sum()), 1)


def _unspent(first: Analysis) -> float:
    """The part kept for reruns, and what the tests of single tasks had too few runs to use."""
    cells, single = first.evidence.labels.cells, first.single_tasks
    # With flakiness in one task only, another dealing of its runs might have met the steady rule.
    if first.flakiness.steady or len(distinct(cells.task[cells.unsteady & ~single.volatile])) < 2:
        return levels.RERUNS
    return levels.RERUNS + levels.SINGLE_TASKS - single.maximum.spent(levels.SINGLE_TASKS)
