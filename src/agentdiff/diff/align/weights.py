"""Weighs each possible pair of steps. The alignment then takes the pairs with the greatest sum."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from agentdiff.diff.align.pairing import Weights
from agentdiff.diff.align.similarity import Matrix, TextMeasure, overlaps
from agentdiff.diff.align.terms import terms_of
from agentdiff.model.tree import TreeStep

T = TypeVar("T", bound=Hashable)

# The opening of a text is enough to choose its partner. The pair is then compared in full.
_OPENING = 400


def weights_of(left: Sequence[TreeStep], right: Sequence[TreeStep], measure: TextMeasure) -> Weights:
    """Steps that cannot be paired get 0. Steps with the same content are weighed once."""
    distinct_left, rows = _distinct(left)
    distinct_right, columns = _distinct(right)
    weights = np.zeros((len(distinct_left), len(distinct_right)), np.int32)
    groups_right = _pairable_groups(distinct_right)
    for group, own in _pairable_groups(distinct_left).items():
        if theirs := groups_right.get(group):
            a, b = [distinct_left[i] for i in own], [distinct_right[j] for j in theirs]
            weights[np.ix_(own, theirs)] = (
                _request_weights(a, b, measure) if group[0] == "llm" else _call_weights(a, b)
            )
    weights = weights[rows][:, columns]
    # When nothing else tells requests apart, pair those that were followed by the same tool.
    weights += _equal(_next_tools(left), _next_tools(right)) * np.int8(30)
    return weights


def _next_tools(nodes: Sequence[TreeStep]) -> Iterator[Hashable]:
    for node, following in zip_longest(nodes, nodes[1:]):
        led = node.step.kind == "llm" and following and following.step.kind != "llm"
        yield following.step.name if led else node


def _distinct(nodes: Sequence[TreeStep]) -> tuple[list[TreeStep], list[int]]:
    distinct = {node.content: node for node in nodes}
    positions = {content: position for position, content in enumerate(distinct)}
    return list(distinct.values()), [positions[node.content] for node in nodes]


def _pairable_groups(nodes: Sequence[TreeStep]) -> dict[tuple[str, str], list[int]]:
    """A tool pairs only with itself. A request pairs with any other, and so does a subagent."""
    groups: dict[tuple[str, str], list[int]] = {}
    for position, node in enumerate(nodes):
        kind = node.step.kind
        groups.setdefault((kind, "" if kind in ("llm", "agent") else node.step.name), []).append(position)
    return groups


def _request_weights(left: Sequence[TreeStep], right: Sequence[TreeStep], measure: TextMeasure) -> Matrix:
    """What a model says weighs less than what is done, and a request with no text weighs least."""
    texts = [[(node.step.output or "")[:_OPENING] for node in side] for side in (left, right)]
    spoken = np.array([[bool(text)] for text in texts[0]])
    same_text = _equal(*([node.step.output for node in side] for side in (left, right)))
    same_name = _equal(*([(node.step.name, node.step.is_error) for node in side] for side in (left, right)))
    alike = measure.table(*texts) * 500 + same_text * np.where(spoken, 100, 60).astype(np.float32)
    return np.asarray(alike + same_name * np.float32(60) + 20, np.float32)


def _call_weights(left: Sequence[TreeStep], right: Sequence[TreeStep]) -> Matrix:
    """The same call is worth more than two that are merely alike, so a shifted list of calls lines up."""
    given = [[_argument_words(node) for node in side] for side in (left, right)]
    returned = [
        [terms_of((node.step.output or "")[:_OPENING]).words for node in side] for side in (left, right)
    ]
    same_end = _equal(*([(node.step.name, node.step.is_error) for node in side] for side in (left, right)))
    weights = 150 + 500 * overlaps(*given) ** 2 + 200 * overlaps(*returned)
    weights += _equal(*given) * np.float32(1000) + same_end * np.float32(100)
    weights += _equal(*([node.content for node in side] for side in (left, right))) * np.float32(50)
    sizes = [np.array([sum(1 for _ in node.walk()) for node in side], np.float32) for side in (left, right)]
    return np.asarray(weights * np.minimum.outer(*sizes), np.float32)


def _argument_words(node: TreeStep) -> frozenset[str]:
    """The words of the arguments, with those of the calls made inside."""
    words = {node.step.name}
    for inner in node.walk():
        if inner.step.kind == "llm":
            continue
        words.add(inner.step.name)
        for leaf in (inner.arguments or {}).values():
            if isinstance(leaf.value, str) and not leaf.volatile:
                words.update(terms_of(leaf.value[:_OPENING]).words or [leaf.value])
            elif not leaf.volatile:
                words.add(str(leaf.value))
    return frozenset(words)


def _equal(left: Iterable[T], right: Iterable[T]) -> NDArray[np.bool_]:
    numbers: dict[T, int] = {}
    a, b = ([numbers.setdefault(item, len(numbers)) for item in side] for side in (left, right))
    return np.asarray(np.equal.outer(a, b))
