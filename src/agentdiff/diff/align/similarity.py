"""How alike two texts are, from 0 to 1. A measure rates the wording, and a changed fact overrules it."""

from collections.abc import Sequence, Set
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Indel

from agentdiff.diff.align.terms import Terms, facts_conflict, terms_of

Matrix = NDArray[np.float32]

DOUBTFUL = 0.8
"""The highest similarity of texts that may differ in substance. By default they neither match nor fork."""

# Spelling says something only of a sentence: "Tokyo" is spelt much like "Kyoto".
_SHORTEST_SENTENCE = 5
_LONGEST_SPELT = 4000
_COLUMNS = 1024


class TextMeasure(Protocol):
    """A way to rate how alike the wording of texts is: lexical or semantic."""

    @property
    def name(self) -> str: ...

    def wording(self, a: str, b: str) -> float: ...

    def table(self, left: Sequence[str], right: Sequence[str]) -> Matrix:
        """A quick likeness of every text to every other, for choosing which steps to set side by side."""


class Lexical:
    name = "lexical"

    def wording(self, a: str, b: str) -> float:
        shared = shared_words(terms_of(a), terms_of(b))
        if min(a.count(" "), b.count(" ")) + 1 < _SHORTEST_SENTENCE:
            return shared
        return max(
            shared, Indel.normalized_similarity(a[:_LONGEST_SPELT].lower(), b[:_LONGEST_SPELT].lower())
        )

    def table(self, left: Sequence[str], right: Sequence[str]) -> Matrix:
        return overlaps(*([terms_of(text).words for text in side] for side in (left, right)))


LEXICAL = Lexical()


def similarity(a: str, b: str, measure: TextMeasure = LEXICAL) -> float:
    """1 only for equal texts, and 0 if a number, a path or an address was changed."""
    if a == b:
        return 1.0
    first, second = terms_of(a), terms_of(b)
    if facts_conflict(first, second):
        return 0.0
    if first.names - second.words and second.names - first.words:
        score = min(shared_words(first, second), DOUBTFUL)
    elif first.facts != second.facts or first.negated != second.negated:
        score = min(measure.wording(a, b), DOUBTFUL)
    else:
        score = measure.wording(a, b)
    return min(max(score, 0.01), 0.99)


def shared_words(a: Terms, b: Terms) -> float:
    """The share of words in common. Saying more counts for less than saying something else."""
    fewer, more = sorted((len(a.words), len(b.words)))
    return len(a.words & b.words) / (0.75 * fewer + 0.25 * more) if more else 1.0


def overlaps(left: Sequence[Set[str]], right: Sequence[Set[str]]) -> Matrix:
    """The cosine of every set with every other, in one matrix product.

    It is exact up to 1,024 shared words. Past that, words share columns with alternating signs, so that the
    cost stays bounded and chance meetings cancel out.
    """
    shared = sorted(set().union(*left) & set().union(*right))
    numbers = {word: number for number, word in enumerate(shared)}
    width = max(min(len(shared), _COLUMNS), 1)

    def vectors(sets: Sequence[Set[str]]) -> Matrix:
        found = [[numbers[word] for word in words if word in numbers] for words in sets]
        rows = np.repeat(np.arange(len(sets)), [len(own) for own in found])
        rounds, columns = np.divmod(np.array([number for own in found for number in own], np.int64), width)
        signs = 1 - 2 * ((rounds * (2 * columns + 1) * 2654435761 >> 16) & 1)
        sums = np.bincount(rows * width + columns, signs, len(sets) * width).reshape(len(sets), width)
        lengths = np.sqrt([[len(words) or 1] for words in sets])
        return np.asarray(sums / lengths, np.float32)

    return np.asarray(np.clip(vectors(left) @ vectors(right).T, 0, 1), np.float32)
