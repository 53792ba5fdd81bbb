"""A share of the runs of several refs, drawn so that all of them keep the same tasks."""

from collections.abc import Sequence
from hashlib import blake2b

import numpy as np

from agentdiff.model.table import Indices, RunTable

# A task needs about this many runs a side to show a change, so tasks are dropped before repeats are.
_FEWEST_REPEATS = 3


def sampled(sides: Sequence[RunTable], one_in: int) -> list[RunTable]:
    """About one run in `one_in` of each side. The same runs are drawn each time."""
    if one_in == 1 or not all(map(len, sides)):
        return list(sides)
    tasks = sum(sides[1:], sides[0]).column("task")
    codes = np.split(tasks.codes, np.cumsum([len(side) for side in sides])[:-1])
    sizes = np.array([np.bincount(own, minlength=len(tasks.values)) for own in codes])
    fewest = np.where(sizes > 0, sizes, sizes.max()).min(axis=0)
    share_of_runs = np.clip(_FEWEST_REPEATS / fewest, 1 / one_in, 1)
    # Each task gets an evenly spaced rank, so that few tasks give their fair number and never none.
    rank = np.argsort(np.argsort(_draws(tasks.values))) / len(tasks.values)
    wanted = np.ceil(sizes * share_of_runs) * (rank < 1 / (one_in * share_of_runs))
    drawn = []
    for side, task, size, most in zip(sides, codes, sizes, wanted, strict=True):
        order = np.lexsort((_draws(side.column("key").tolist()), task))
        place_in_task = np.arange(len(side)) - (np.cumsum(size) - size)[task[order]]
        drawn.append(side.take(np.sort(order[place_in_task < most[task[order]]])))
    return drawn


def _draws(names: Sequence[str]) -> Indices:
    return np.array([int.from_bytes(blake2b(name.encode(), digest_size=7).digest()) for name in names])
