"""A run's steps as a tree of content-addressed nodes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby

import msgspec

from agentdiff.diff.align.values import Leaves, argument_leaves
from agentdiff.model.run import Run, Step
from agentdiff.model.settings import ArgumentRule

# Steps nested deeper than this are read as siblings, which bounds every recursion over the tree.
_DEEPEST = 50

canonical = msgspec.json.Encoder(order="sorted").encode


@dataclass(eq=False)
class Node:
    run: Run
    index: int
    step: Step
    rules: Sequence[ArgumentRule]
    depth: int = 0
    children: list["Node"] = field(default_factory=list)

    @cached_property
    def address(self) -> tuple[object, ...]:
        """Equal for nodes that hold the same, down to their last descendant."""
        step = self.step
        content = (step.kind, step.name, canonical(step.arguments), step.output or "", step.is_error)
        return (
            *content,
            step.error or "",
            step.system_prompt or "",
            *(child.address for child in self.children),
        )

    @cached_property
    def arguments(self) -> Leaves | None:
        return argument_leaves(self.step, self.run, self.rules)

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()


def tree_of(run: Run, rules: Sequence[ArgumentRule] = ()) -> list[Node]:
    """The outermost steps. Parallel ones have no order, so they are put in that of their content."""
    nodes = [Node(run, index, step, rules) for index, step in enumerate(run.steps)]
    outermost: list[Node] = []
    homes = [outermost] * len(nodes)
    for node in nodes:
        if (parent := node.step.parent) is not None:
            node.depth = min(nodes[parent].depth + 1, _DEEPEST)
            homes[node.index] = nodes[parent].children if nodes[parent].depth < _DEEPEST else homes[parent]
        homes[node.index].append(node)
    for siblings in (*(node.children for node in reversed(nodes)), outermost):
        siblings[:] = _ordered(siblings)
    return outermost


def _ordered(siblings: list[Node]) -> Iterator[Node]:
    for group, members in groupby(siblings, lambda node: node.step.parallel):
        yield from sorted(members, key=lambda node: () if group is None else node.address[:5])


def walk(tree: Sequence[Node]) -> list[Node]:
    """Every step, each followed by those that ran inside it."""
    return [node for outer in tree for node in outer.walk()]
