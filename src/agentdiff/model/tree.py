"""Arranges the steps of a run as a tree, in which equal subtrees are quick to recognise."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby

from agentdiff.model.run import Run, Step
from agentdiff.model.settings import ArgumentRule
from agentdiff.model.values import Leaves, argument_leaves, canonical

# Steps nested deeper than this are read as siblings, which bounds every recursion over the tree.
_DEEPEST = 50


@dataclass(eq=False)
class TreeStep:
    """A step, with the steps that ran inside it."""

    run: Run
    index: int
    step: Step
    rules: Sequence[ArgumentRule]
    depth: int = 0
    children: list["TreeStep"] = field(default_factory=list)

    @cached_property
    def content(self) -> tuple[object, ...]:
        """Equal for steps that hold the same, down to the last step inside them."""
        step = self.step
        own = (step.kind, step.name, canonical(step.arguments), step.output or "", step.is_error)
        return (
            *own,
            step.error or "",
            step.system_prompt or "",
            *(child.content for child in self.children),
        )

    @cached_property
    def arguments(self) -> Leaves | None:
        return argument_leaves(self.step, self.run, self.rules)

    def walk(self) -> Iterator["TreeStep"]:
        yield self
        for child in self.children:
            yield from child.walk()


def tree_of(run: Run, rules: Sequence[ArgumentRule] = ()) -> list[TreeStep]:
    """The outermost steps. Parallel ones have no order, so they are put in that of their content."""
    nodes = [TreeStep(run, index, step, rules) for index, step in enumerate(run.steps)]
    outermost: list[TreeStep] = []
    homes = [outermost] * len(nodes)
    for node in nodes:
        if (parent := node.step.parent) is not None:
            node.depth = min(nodes[parent].depth + 1, _DEEPEST)
            homes[node.index] = nodes[parent].children if nodes[parent].depth < _DEEPEST else homes[parent]
        homes[node.index].append(node)
    for siblings in (*(node.children for node in reversed(nodes)), outermost):
        siblings[:] = _ordered(siblings)
    return outermost


def _ordered(siblings: list[TreeStep]) -> Iterator[TreeStep]:
    for group, members in groupby(siblings, lambda node: node.step.parallel):
        yield from sorted(members, key=lambda node: () if group is None else node.content[:5])


def walk(tree: Sequence[TreeStep]) -> list[TreeStep]:
    """Every step, each followed by those that ran inside it."""
    return [node for outer in tree for node in outer.walk()]
