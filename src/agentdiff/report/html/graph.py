"""The paths through the tools as a graph: tools in a column, lost steps on its left, gained on its right."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from agentdiff import numbers
from agentdiff.model import Run
from agentdiff.trajectory import path_of

Change = Literal["gained", "lost", "kept"]
Stop = tuple[str, str]
"""A kind and a name, so that a tool called `end` is not the end."""
Hop = tuple[Stop, Stop]

START, END, OTHERS = ("end", "start"), ("end", "end"), ("others", "other tools")
WIDTH, NODE_WIDTH, NODE_HEIGHT = 460, 160, 28

_MOST_NODES, _MOST_KEPT = 12, 24
_PITCH = 62
_RARE = 0.05
"""An unchanged hop that fewer runs take on both sides is not drawn."""


@dataclass(frozen=True)
class Node:
    name: str
    kind: str
    change: Change
    y: float


@dataclass(frozen=True)
class Edge:
    source: str
    target: str
    change: Change
    shares: str
    width: float
    path: str
    arrow: str
    label_at: tuple[float, float]
    label_anchor: str


@dataclass(frozen=True)
class Graph:
    nodes: list[Node]
    edges: list[Edge]
    height: float
    width: float = WIDTH
    node_width: float = NODE_WIDTH
    node_height: float = NODE_HEIGHT


def _stops(run: Run) -> list[Stop]:
    return [START, *(("step", name) for name in path_of(run)), END]


def changed_hops(base: Sequence[Run], head: Sequence[Run]) -> dict[Hop, Change]:
    """The hops behind a finding about these runs: those whose share of runs moved clearly."""
    before, after = (_shares(map(_stops, runs), len(runs)) for runs in (base, head))
    # About two standard errors of a difference in shares, at its widest.
    enough = min((1 / len(base) + 1 / len(head)) ** 0.5, 1)
    changes: dict[Hop, Change] = {}
    for hop in before.keys() | after.keys():
        low, high = sorted((before[hop], after[hop]))
        if high - low >= enough and (high >= 2 * low or high - low >= 2 * enough):
            changes[hop] = "gained" if after[hop] > before[hop] else "lost"
    return changes


def graph(base: Sequence[Run], head: Sequence[Run], changes: dict[Hop, Change]) -> Graph | None:
    """None if no run used a tool."""
    paths = [[_stops(run) for run in runs] for runs in (base, head)]
    uses = Counter(stop for side in paths for path in side for stop in path[1:-1])
    if not uses:
        return None
    involved = {stop for hop in changes for stop in hop}
    drawn = {START, END, *sorted(uses, key=lambda stop: (stop not in involved, -uses[stop]))[:_MOST_NODES]}
    paths = [[[stop if stop in drawn else OTHERS for stop in path] for path in side] for side in paths]
    before, after = (_shares(side, len(side)) for side in paths)
    row = {stop: number for number, stop in enumerate(_in_order([*paths[0], *paths[1]]))}

    hops = sorted(before.keys() | after.keys(), key=lambda hop: (-max(before[hop], after[hop]), hop))
    kept = [hop for hop in hops if hop not in changes and max(before[hop], after[hop]) >= _RARE][:_MOST_KEPT]
    edges = [
        _edge(hop, row, changes.get(hop, "kept"), before[hop], after[hop])
        for hop in (*kept, *(hop for hop in hops if hop in changes))
    ]

    def change(stop: Stop) -> Change:
        in_base, in_head = (any(stop in path for path in side) for side in paths)
        return "kept" if in_base == in_head or stop not in involved else "lost" if in_base else "gained"

    nodes = [Node(stop[1], stop[0], change(stop), _y(number)) for stop, number in row.items()]
    return Graph(nodes, edges, _y(len(row) - 1) + NODE_HEIGHT)


def _shares(paths: Iterable[list[Stop]], runs: int) -> defaultdict[Hop, float]:
    taken = Counter(hop for path in paths for hop in set(pairwise(path)))
    return defaultdict(float, {hop: count / runs for hop, count in taken.items()})


def _in_order(paths: Sequence[list[Stop]]) -> list[Stop]:
    """By how far into a run each is first reached, on average."""
    reached = defaultdict(list)
    for path in paths:
        distinct = dict.fromkeys(path)
        for number, stop in enumerate(distinct):
            reached[stop].append(number / (len(distinct) - 1))
    return sorted(reached, key=lambda stop: (sum(reached[stop]) / len(reached[stop]), stop))


def _y(row: int) -> float:
    return NODE_HEIGHT + row * _PITCH


def _edge(hop: Hop, row: dict[Stop, int], change: Change, before: float, after: float) -> Edge:
    source, target = row[hop[0]], row[hop[1]]
    side = {"lost": -1, "gained": 1, "kept": 1 if target > source else -1}[change]
    if target == source + 1:
        x, top, bottom = WIDTH / 2, _y(source) + NODE_HEIGHT / 2, _y(target) - NODE_HEIGHT / 2
        path, arrow = f"M{x} {top}V{bottom - 7}", f"M{x} {bottom}l-5 -9h10z"
        label_at = (x + side * 10, (top + bottom) / 2)
    else:
        x, leave, arrive = WIDTH / 2 + side * NODE_WIDTH / 2, _y(source) + 7, _y(target) - 7
        reach = side * min(36 + 12 * abs(target - source), 96)
        spread = 12 if source == target else 0
        path = (
            f"M{x} {leave}C{x + reach} {leave + spread} {x + reach} {arrive - spread} {x + side * 7} {arrive}"
        )
        arrow = f"M{x} {arrive}l{side * 9} -5v10z"
        label_at = (x + reach * 0.75 + side * 6, (leave + arrive) / 2)
    return Edge(
        source=hop[0][1],
        target=hop[1][1],
        change=change,
        shares=f"{numbers.percent(before)} → {numbers.percent(after)}",
        width=round(1 + 2 * max(before, after), 1),
        path=path,
        arrow=arrow,
        label_at=label_at,
        label_anchor="start" if side > 0 else "end",
    )
