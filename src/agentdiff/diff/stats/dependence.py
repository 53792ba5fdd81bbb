"""Tests for runs that are not independent: those of one process, and those of one user.

Each function takes a score, a side, a task and a group for every run.
"""

import math
from dataclasses import dataclass

import numpy as np

from agentdiff.diff.stats.arrays import Bools, Floats, Ints
from agentdiff.diff.stats.intervals import student_tail


@dataclass(frozen=True)
class RepeatSpread:
    """Head's total less what no change would give it, and three estimates of that number's variance."""

    excess: float
    shuffled: float
    """If each task's runs were dealt to the sides at random."""
    within: float
    """If runs are independent, from how they differ within a side."""
    between: float
    """From how whole repeats differ within a side, which holds even if their runs are not independent."""
    freedom: float
    """The degrees of freedom of `between`."""

    @property
    def tail(self) -> float:
        """What disagreement between repeats leaves of a tail. Zero, which is no limit, if they agree."""
        known = min(self.within, self.shuffled) if self.disagree else self.shuffled
        if self.between <= known:
            return 0.0
        return student_tail(abs(self.excess) / math.sqrt(self.between), self.freedom_above(known))

    def freedom_above(self, known: float) -> float:
        """The degrees of freedom of `between`, when only its part above `known` is uncertain.

        Satterthwaite's formula would square the ratio. That trusts repeats too much when they happen to
        agree, which is just when a false alarm comes.
        """
        return min(self.freedom * self.between / (self.between - known), 1e6)

    @property
    def inflation(self) -> float:
        """How many times larger the variance is than independent runs would make it."""
        return max(self.between / self.within, 1) if self.within else 1

    @property
    def disagree(self) -> bool:
        """Whether independent runs would inflate it so less than once in 20 (Wilson and Hilferty)."""
        scatter = 2 / (9 * self.freedom)
        return bool(self.inflation ** (1 / 3) > 1 - scatter + 1.645 * math.sqrt(scatter))


def repeat_spread(scores: Floats, is_head: Bools, task: Ints, repeat: Ints) -> RepeatSpread | None:
    """None if neither side has two repeats of a task to compare."""
    size, slot = np.bincount(task)[task], 2 * task + is_head
    contrast = is_head - np.bincount(task, is_head)[task] / size
    centered = scores - np.bincount(task, scores)[task] / size
    on_side = np.bincount(slot)[slot]
    residual = contrast * (scores - np.bincount(slot, scores)[slot] / on_side)
    _, together, counts = np.unique(
        slot * (repeat.max() + 1) + repeat, return_inverse=True, return_counts=True
    )
    # A residual is too small by the share that its own repeat has in the mean that was taken from it.
    others = 1 - counts[together] / on_side
    totals = np.bincount(repeat, residual / np.sqrt(others.clip(1e-9)) * (others > 0))
    seen, freedom = contrast**2 * (others > 0), 0.0
    for side in (False, True):
        parts = np.bincount(repeat, seen * (is_head == side))
        freedom += parts.sum() ** 2 / (parts @ parts) - 1 if parts.any() else 0
    if freedom <= 0:
        return None
    # Runs whose side has no other repeat of their task are taken to vary as the rest do.
    scale = float(contrast @ contrast / seen.sum())
    squares = np.bincount(task, centered**2)[task] / (size - 1).clip(1)
    return RepeatSpread(
        excess=float(contrast @ centered),
        shuffled=float(contrast**2 @ squares),
        within=scale * float((residual**2 * on_side / (on_side - 1).clip(1)) @ (others > 0)),
        between=scale * float(totals @ totals),
        freedom=max(freedom, 1),
    )


def clustered_tail(scores: Floats, is_head: Bools, task: Ints, cluster: Ints) -> float:
    """The tail when only whole clusters of runs are independent.

    It takes the larger of the sandwich variance, which is too small when a rare feature misses the smaller
    side, and the variance from dealing out clusters, which is too small when sizes differ by side.
    """
    size = np.bincount(task).clip(1)
    residual = scores - (np.bincount(task, scores) / size)[task]
    share = (np.bincount(task, is_head) / size)[task]
    totals = np.bincount(cluster, residual * (is_head - share))
    dealt = np.bincount(2 * cluster + is_head, residual * np.sqrt(share * (1 - share)))
    variance = max(float((totals**2).sum()), float((dealt**2).sum()))
    return math.erfc(abs(float(totals.sum())) / math.sqrt(2 * variance)) / 2 if variance else 1.0
