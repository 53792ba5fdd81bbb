"""Tests whether head breaks a rule more often than base, for a rule that both break."""

import math
from statistics import NormalDist

import numpy as np

from agentdiff.diff.rules.results import Tally

_MOST_BREACHES_FOR_AN_EXACT_TEST = 2000


def p_of_rise(base: Tally, head: Tally) -> float:
    """The chance of this many breaches at head or more, if each task's breaches fell on the sides at random.

    This is Fisher's one-sided test, stratified by task. Where head breaks the rule in a task that base did
    not run, as in production traffic, all runs are pooled.
    """
    sides = (base.checked, head.checked, base.breached + head.breached)
    if all(task in base.checked for task in head.breached):
        strata = [(sides[0][task], sides[1][task], count) for task, count in sides[2].items()]
    else:
        strata = [(sides[0].total(), sides[1].total(), sides[2].total())]
    observed = head.breached.total()
    if sides[2].total() > _MOST_BREACHES_FOR_AN_EXACT_TEST:
        return _normal_tail(strata, observed)
    chances = np.ones(1)
    for stratum in strata:
        chances = np.convolve(chances, _hypergeometric(*stratum))
    return min(float(chances[observed:].sum()), 1.0)


def _hypergeometric(base_runs: int, head_runs: int, breaches: int) -> list[float]:
    """The chance that 0, 1, 2 and so on of the breaches are head's."""
    ways = math.comb(base_runs + head_runs, breaches)
    return [math.comb(head_runs, k) * math.comb(base_runs, breaches - k) / ways for k in range(breaches + 1)]


def _normal_tail(strata: list[tuple[int, int, int]], observed: int) -> float:
    mean = variance = 0.0
    for base_runs, head_runs, breaches in strata:
        runs = base_runs + head_runs
        mean += breaches * head_runs / runs
        variance += breaches * (runs - breaches) * base_runs * head_runs / (runs**2 * max(runs - 1, 1))
    return NormalDist().cdf((mean - observed + 0.5) / math.sqrt(variance)) if variance else 1.0
