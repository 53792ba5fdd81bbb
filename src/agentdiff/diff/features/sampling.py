"""Chooses the runs whose texts are parsed, so that this work stays the same however large the cohorts are."""

import numpy as np

from agentdiff.diff.features.indexed_runs import IndexedRuns
from agentdiff.diff.stats.arrays import Bools, Ints, positions_in, starts_of

_FEWEST_REPEATS = 5


def sampled_runs(indexed: IndexedRuns, calls: Ints, enough: int, most: int) -> Bools:
    """Runs that make about `enough` of `calls`, each of which is given as its run. All, if there are no more.

    It keeps the first runs of each side of each task, and at least five. Only if those make more than `most`
    calls does it leave out tasks. Nothing that one run did decides whether it is kept, so tests stay valid.
    """
    layout = indexed.layout
    if len(calls) <= enough:
        return np.ones(len(layout.runs), dtype=bool)
    place = positions_in(starts_of(2 * layout.task + layout.is_head), len(layout.runs))
    made = np.cumsum(np.bincount(place[calls], minlength=_FEWEST_REPEATS))
    repeats = max(int(np.searchsorted(made, enough)), _FEWEST_REPEATS)
    share = min(most / max(made[repeats - 1], 1), 1)
    kept = np.asarray((place < repeats) & (layout.task * share % 1 < share))
    indexed.fewest_parsed = min(indexed.fewest_parsed, int(kept.sum()))
    return kept


def spread(runs: Ints, most: int) -> Ints:
    """At most `most` runs, evenly spaced."""
    return runs if len(runs) <= most else runs[np.arange(most) * len(runs) // most]
