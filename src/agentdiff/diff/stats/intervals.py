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
    """How much each task says about a difference. Used on both sides, they cancel a change in the mix."""
    return np.asarray(n_base * n_head / (n_base + n_head).clip(1))


def share_difference(base: Ints, n_base: Ints, head: Ints, n_head: Ints) -> tuple[float, float, float]:
    """Head's share less base's over some tasks, with Newcombe's interval."""
    weights = task_weights(n_base, n_head)
    weights = weights / weights.sum()
    sides = []
    for count, runs in ((base, n_base), (head, n_head)):
        share, effective = min(float(weights @ (count / runs)), 1.0), 1 / float((weights**2 / runs).sum())
        low, high = wilson(share * effective, effective)
        sides.append((share, share - low, high - share))
    (before, before_down, before_up), (after, after_down, after_up) = sides
    change = after - before
    return change, change - math.hypot(after_down, before_up), change + math.hypot(after_up, before_down)


def student(freedom: int) -> float:
    """The 97.5% point of Student's t, by the Cornish-Fisher series where that is within 1%."""
    if freedom < 3:
        return 12.706 if freedom < 2 else 4.303
    return (
        Z + (Z**3 + Z) / (4 * freedom) + (5 * Z**5 + 16 * Z**3 + 3 * Z) / (96 * freedom**2) + 2.6 / freedom**3
    )


def pass_k(passes: Ints, runs: Ints) -> tuple[float, ...]:
    """The chance that k repeats of a task all pass, averaged over tasks, up to the fewest repeats."""
    if not len(runs):
        return ()
    chances, means = np.ones(len(runs)), []
    for k in range(int(runs.min())):
        chances = chances * (passes - k).clip(0) / (runs - k)
        means.append(float(chances.mean()))
    return tuple(means)
