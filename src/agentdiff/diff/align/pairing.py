"""Chooses which items of two sequences stand side by side: the pairing in order with the greatest weight."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

Weights = NDArray[np.int32]
Pairing = list[tuple[int | None, int | None]]
"""Positions on the left and on the right, with None where an item has no partner."""


def pair_up(
    weights: Weights, left_groups: Sequence[int | None], right_groups: Sequence[int | None]
) -> Pairing:
    """A weight of 0 forbids a pair. Neighbours that share a group may be taken in any order."""
    pairing = _in_order(weights)
    if all(group is None for group in (*left_groups, *right_groups)):
        return pairing
    rows = _order_by_partners(weights, left_groups, pairing)
    flipped = [(j, i) for i, j in pairing]
    columns = _order_by_partners(weights[rows].T, right_groups, flipped)
    if rows == sorted(rows) and columns == sorted(columns):
        return pairing
    reordered: Pairing = [
        (None if i is None else rows[i], None if j is None else columns[j])
        for i, j in _in_order(weights[np.ix_(rows, columns)])
    ]
    return max(
        pairing, reordered, key=lambda pairs: sum(int(weights[pair]) for pair in pairs if None not in pair)
    )


def _in_order(weights: Weights) -> Pairing:
    """Needleman-Wunsch with free gaps, a row at a time. Of equally good partners it takes the first."""
    height, width = weights.shape
    best = np.zeros((height + 1, width + 1), np.int32)
    for row in reversed(range(height)):
        below = best[row + 1]
        choices = np.maximum(below[:-1], below[1:] + weights[row])
        best[row, :-1] = np.maximum.accumulate(choices[::-1])[::-1]
    pairing: Pairing = []
    i = j = 0
    while i < height or j < width:
        if i < height and j < width and weights[i, j] and best[i, j] == best[i + 1, j + 1] + weights[i, j]:
            pairing.append((i, j))
            i, j = i + 1, j + 1
        elif i < height and best[i, j] == best[i + 1, j]:
            pairing.append((i, None))
            i += 1
        else:
            pairing.append((None, j))
            j += 1
    return pairing


def _order_by_partners(weights: Weights, groups: Sequence[int | None], pairing: Pairing) -> list[int]:
    """An order of the rows in which each group's members follow the order of their partners."""
    height, width = weights.shape
    partners = {i: j for i, j in pairing if i is not None and j is not None}
    order = list(range(height))
    for start, end in _spans(groups):
        # A group's partners lie between those of the steps around it.
        low = next((partners[i] + 1 for i in reversed(range(start)) if i in partners), 0)
        high = next((partners[i] for i in range(end, height) if i in partners), width)
        chosen = _assignment(weights[start:end, low:high])
        places = sorted((chosen.get(i - start, width), i) for i in range(start, end))
        order[start:end] = [i for _, i in places]
    return order


def _spans(groups: Sequence[int | None]) -> Iterator[tuple[int, int]]:
    start = 0
    for group, members in groupby(groups):
        end = start + len(list(members))
        if group is not None and end - start > 1:
            yield start, end
        start = end


def _assignment(weights: Weights) -> dict[int, int]:
    """The column for each row, in any order, that gives the greatest sum: the Hungarian method."""
    height, width = weights.shape
    if height > width:
        return {row: column for column, row in _assignment(weights.T).items()}
    cost = -weights.astype(np.int64)
    row_price, column_price = np.zeros(height, np.int64), np.zeros(width, np.int64)
    holder = np.full(width, -1)
    never = np.iinfo(np.int64).max
    for newcomer in range(height):
        distance, came_from = np.full(width, never), np.full(width, -1)
        visited = np.zeros(width, bool)
        row, column, reached = newcomer, -1, 0
        while row >= 0:
            offered = reached + cost[row] - row_price[row] - column_price
            better = ~visited & (offered < distance)
            distance[better], came_from[better] = offered[better], column
            # Among equally near columns a free one ends the search, which keeps many equal calls cheap.
            column = int(np.where(visited, never, 2 * distance + (holder >= 0)).argmin())
            visited[column], reached, row = True, distance[column], holder[column]
        held = visited & (holder >= 0)
        row_price[newcomer] += reached
        row_price[holder[held]] += reached - distance[held]
        column_price[visited] -= reached - distance[visited]
        while column >= 0:
            previous = came_from[column]
            holder[column] = newcomer if previous < 0 else holder[previous]
            column = previous
    return {int(row): column for column, row in enumerate(holder) if row >= 0 and weights[row, column]}
