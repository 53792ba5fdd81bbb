"""How much it is worth to set two steps side by side."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from agentdiff.diff.align.pairing import Weights
from agentdiff.diff.align.similarity import Judge, Matrix, overlaps
from agentdiff.diff.align.terms import terms_of
from agentdiff.diff.align.tree import Node

T = TypeVar("T", bound=Hashable)

# The opening of a text is enough to choose its partner. The pair is then compared in full.
_OPENING = 400


def weights_of(left: Sequence[Node], right: Sequence[Node], judge: Judge) -> Weights:
    """0 for steps of different sorts. Steps with the same content are weighed once."""
    distinct_left, rows = _distinct(left)
    distinct_right, columns = _distinct(right)
    weights = np.zeros((len(distinct_left), len(distinct_right)), np.int32)
    sorts_right = _by_sort(distinct_right)
    for sort, own in _by_sort(distinct_left).items():
        if theirs := sorts_right.get(sort):
            a, b = [distinct_left[i] for i in own], [distinct_right[j] for j in theirs]
            weights[np.ix_(own, theirs)] = _requests(a, b, judge) if sort[0] == "llm" else _actions(a, b)
    weights = weights[rows][:, columns]
    # Of requests that say nothing alike, those go together that led to the same call.
    weights += _equal(_led_to(left), _led_to(right)) * np.int8(30)
    return weights


def _led_to(nodes: Sequence[Node]) -> Iterator[Hashable]:
    for node, following in zip_longest(nodes, nodes[1:]):
        led = node.step.kind == "llm" and following and following.step.kind != "llm"
        yield following.step.name if led else node


def _distinct(nodes: Sequence[Node]) -> tuple[list[Node], list[int]]:
    distinct = {node.address: node for node in nodes}
    positions = {address: position for position, address in enumerate(distinct)}
    return list(distinct.values()), [positions[node.address] for node in nodes]


def _by_sort(nodes: Sequence[Node]) -> dict[tuple[str, str], list[int]]:
    """A tool pairs only with itself. A request pairs with any other, and so does a subagent."""
    sorts: dict[tuple[str, str], list[int]] = {}
    for position, node in enumerate(nodes):
        kind = node.step.kind
        sorts.setdefault((kind, "" if kind in ("llm", "agent") else node.step.name), []).append(position)
    return sorts


def _requests(left: Sequence[Node], right: Sequence[Node], judge: Judge) -> Matrix:
    """What a model says weighs less than what is done, and a request with no text weighs least."""
    texts = [[(node.step.output or "")[:_OPENING] for node in side] for side in (left, right)]
    spoken = np.array([[bool(text)] for text in texts[0]])
    same_text = _equal(*([node.step.output for node in side] for side in (left, right)))
    same_name = _equal(*([(node.step.name, node.step.is_error) for node in side] for side in (left, right)))
    alike = judge.table(*texts) * 500 + same_text * np.where(spoken, 100, 60).astype(np.float32)
    return np.asarray(alike + same_name * np.float32(60) + 20, np.float32)


def _actions(left: Sequence[Node], right: Sequence[Node]) -> Matrix:
    """The same call is worth more than two that are merely alike, so a shifted list of calls lines up."""
    given = [[_given(node) for node in side] for side in (left, right)]
    returned = [
        [terms_of((node.step.output or "")[:_OPENING]).words for node in side] for side in (left, right)
    ]
    same_end = _equal(*([(node.step.name, node.step.is_error) for node in side] for side in (left, right)))
    weights = 150 + 500 * overlaps(*given) ** 2 + 200 * overlaps(*returned)
    weights += _equal(*given) * np.float32(1000) + same_end * np.float32(100)
    weights += _equal(*([node.address for node in side] for side in (left, right))) * np.float32(50)
    sizes = [np.array([sum(1 for _ in node.walk()) for node in side], np.float32) for side in (left, right)]
    return np.asarray(weights * np.minimum.outer(*sizes), np.float32)


def _given(node: Node) -> frozenset[str]:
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
