"""Estimates with 95% intervals."""

import math
from statistics import NormalDist

import numpy as np

from agentdiff.diff.stats.arrays import Floats, Ints

Z = NormalDist().inv_cdf(0.975)


def wilson(count: float, runs: float) -> tuple[float, float]:
    middle = (count + Z**2 / 2) / (runs + Z**2)
    half = Z * math.sqrt(count * (runs - count) / runs + Z**2 / 4) / (runs + Z**2)
    return (middle - half if count else 0.0), (middle + half if count < runs else 1.0)


def task_weights(n_base: Ints, n_head: Ints) -> Floats:
    """How much each task says about a difference."""
    return np.asarray(n_base * n_head / (n_base + n_head).clip(1))


def share_difference(base: int, n_base: int, head: int, n_head: int) -> tuple[float, float]:
    """Newcombe's interval for head's share less base's, in one task."""
    before, after = base / n_base, head / n_head
    (before_low, before_high), (after_low, after_high) = wilson(base, n_base), wilson(head, n_head)
    return (
        after - before - math.hypot(after - after_low, before_high - before),
        after - before + math.hypot(after_high - after, before - before_low),
    )


def variance_of_difference(
    means: Floats, variances: Floats, runs: Ints, weights: Floats
) -> tuple[float, int]:
    """The variance of a weighted mean over tasks of head less base, and its degrees of freedom.

    The first three have a row for each side and a column for each task. `variances` are those of one run.
    A task with one run on a side shows no noise of its own, so its distance from the other tasks stands in.
    """
    differences, lone = means[1] - means[0], runs.min(axis=0) < 2
    own = (variances / runs).sum(axis=0)
    between = (differences - weights @ differences) ** 2 * len(weights) / max(len(weights) - 1, 1)
    freedom = (runs[:, ~lone] - 1).sum() + max(lone.sum() - 1, 0)
    return float(weights**2 @ np.where(lone, between, own)), int(freedom)


def student(freedom: int) -> float:
    """The 97.5% point of Student's t, by the Cornish-Fisher series where that is within 1%."""
    if freedom < 3:
        return 12.706 if freedom < 2 else 4.303
    return (
        Z + (Z**3 + Z) / (4 * freedom) + (5 * Z**5 + 16 * Z**3 + 3 * Z) / (96 * freedom**2) + 2.6 / freedom**3
    )


def student_tail(t: float, freedom: float) -> float:
    """The upper tail of Student's t, by Wallace's approximation, for any real degrees of freedom from 1."""
    z = (8 * freedom + 1) / (8 * freedom + 3) * math.sqrt(freedom * math.log1p(t * t / freedom))
    return math.erfc(z / math.sqrt(2)) / 2


def pass_k(passes: Ints, runs: Ints) -> tuple[float, ...]:
    """The chance that k repeats of a task all pass, averaged over tasks, up to the fewest repeats."""
    if not len(runs):
        return ()
    k = np.arange(int(runs.min()))[:, None]
    means = np.cumprod((passes - k).clip(0) / (runs - k), axis=0).mean(axis=1).tolist()
    return tuple(means)
