"""The paths through the tools as a graph: tools in a column, lost steps on its left, gained on its right."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

from agentdiff.model import numbers
from agentdiff.model.text import one_line

Change = Literal["gained", "lost", "kept"]
Stop = tuple[str, str]
"""A kind and a name, so that a tool called `end` is not the end."""
Hop = tuple[Stop, Stop]
Routes = Counter[tuple[Stop, ...]]
Paths = Counter[tuple[str, ...]]
"""The runs that took each sequence of tools."""
Sides = tuple[Paths, Paths]

START, END, OTHERS = ("end", "start"), ("end", "end"), ("others", "other tools")
WIDTH, NODE_WIDTH, NODE_HEIGHT = 480, 180, 28

_MOST_NODES, _MOST_EDGES = 10, 16
_PITCH = 62
_LABEL_LENGTH = 22
_RARE = 0.05
"""An unchanged hop that fewer runs take on both sides is not drawn."""


@dataclass(frozen=True)
class Node:
    name: str
    kind: str
    change: Change
    y: float

    @property
    def label(self) -> str:
        """Long names, such as those of MCP tools, differ at their ends."""
        sign = {"gained": "+ ", "lost": "− ", "kept": ""}[self.change]
        room = _LABEL_LENGTH - len(sign)
        name = one_line(self.name)
        return sign + (name if len(name) <= room else f"…{name[1 - room :]}")


@dataclass(frozen=True)
class Edge:
    source: str
    target: str
    change: Change
    shares: str
    width: float
    path: str
    arrow: str
    label_at: tuple[float, float] | None
    label_anchor: str


@dataclass(frozen=True)
class Graph:
    nodes: list[Node]
    edges: list[Edge]
    height: float
    width: float = WIDTH
    node_width: float = NODE_WIDTH
    node_height: float = NODE_HEIGHT


def changed_hops(base: Paths, head: Paths) -> dict[Hop, Change]:
    """The hops behind a finding about these runs: those whose share of runs moved clearly."""
    if not (base and head):
        return {}
    before, after = (_shares(_routes(paths)) for paths in (base, head))
    # About two standard errors of a difference in shares, at its widest.
    enough = min((1 / base.total() + 1 / head.total()) ** 0.5, 1)
    changes: dict[Hop, Change] = {}
    for hop in before.keys() | after.keys():
        low, high = sorted((before[hop], after[hop]))
        if high - low >= enough and (high >= 2 * low or high - low >= 2 * enough):
            changes[hop] = "gained" if after[hop] > before[hop] else "lost"
    return changes


def graph(base: Paths, head: Paths, changes: dict[Hop, Change]) -> Graph | None:
    """None if no run used a tool."""
    uses: Counter[str] = Counter()
    for path, runs in (base + head).items():
        uses.update(dict.fromkeys(path, runs))
    if not uses:
        return None
    involved = {name for hop in changes for _, name in hop}
    drawn = set(sorted(uses, key=lambda name: (name not in involved, -uses[name], name))[:_MOST_NODES])
    sides = [_routes(paths, drawn) for paths in (base, head)]
    before, after = map(_shares, sides)
    row = {stop: number for number, stop in enumerate(_in_order(sides[0] + sides[1]))}

    hops = sorted(before.keys() | after.keys(), key=lambda hop: (-max(before[hop], after[hop]), hop))
    # What one task lost, the others together may have gained.
    moved = [h for h in hops if changes.get(h) == ("gained" if after[h] > before[h] else "lost")]
    moved = sorted(moved, key=lambda hop: -abs(after[hop] - before[hop]))[:_MOST_EDGES]
    kept = [hop for hop in hops if hop not in moved and max(before[hop], after[hop]) >= _RARE][:_MOST_EDGES]
    edges = [_edge(hop, row, "kept", before[hop], after[hop]) for hop in kept]
    edges += _labelled([_edge(hop, row, changes[hop], before[hop], after[hop]) for hop in moved])

    def change(stop: Stop) -> Change:
        in_base, in_head = (any(stop in route for route in side) for side in sides)
        return "kept" if in_base == in_head or stop[1] not in involved else "lost" if in_base else "gained"

    nodes = [Node(stop[1], stop[0], change(stop), _y(number)) for stop, number in row.items()]
    return Graph(nodes, edges, _y(len(row) - 1) + NODE_HEIGHT)


def _routes(paths: Paths, drawn: set[str] | None = None) -> Routes:
    routes: Routes = Counter()
    for path, runs in paths.items():
        routes[
            START, *(("step", name) if drawn is None or name in drawn else OTHERS for name in path), END
        ] += runs
    return routes


def _shares(routes: Routes) -> defaultdict[Hop, float]:
    taken: Counter[Hop] = Counter()
    for route, runs in routes.items():
        taken.update(dict.fromkeys(pairwise(route), runs))
    total = routes.total()
    return defaultdict(float, {hop: runs / total for hop, runs in taken.items()})


def _in_order(routes: Routes) -> list[Stop]:
    """By how far into a run each is first reached, on average."""
    reached: defaultdict[Stop, float] = defaultdict(float)
    seen: Counter[Stop] = Counter()
    for route, runs in routes.items():
        distinct = dict.fromkeys(route)
        for number, stop in enumerate(distinct):
            reached[stop] += runs * number / (len(distinct) - 1)
            seen[stop] += runs
    return sorted(reached, key=lambda stop: (round(reached[stop] / seen[stop], 9), stop))


def _labelled(edges: list[Edge]) -> list[Edge]:
    """A label that would lie on an earlier one is left to the tooltip."""
    placed: list[Edge] = []
    for edge in edges:
        x, y = edge.label_at or (0, 0)
        taken = (other.label_at for other in placed if other.label_at and other.change == edge.change)
        crowded = any(abs(x - other_x) < 80 and abs(y - other_y) < 14 for other_x, other_y in taken)
        placed.append(replace(edge, label_at=None) if crowded else edge)
    return placed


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
        label_at=None if change == "kept" else label_at,
        label_anchor="start" if side > 0 else "end",
    )
