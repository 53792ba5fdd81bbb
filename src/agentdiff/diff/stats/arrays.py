"""Names for arrays, and reductions over the segments of a sorted one."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Bools = NDArray[np.bool_]
Hashes = NDArray[np.uint64]


def starts_of(keys: NDArray[Any]) -> Ints:
    """Where each stretch of equal keys begins."""
    first = np.empty(len(keys), dtype=bool)
    first[:1], first[1:] = True, keys[1:] != keys[:-1]
    return first.nonzero()[0]


def sizes_of(starts: Ints, total: int) -> Ints:
    return np.concatenate((starts[1:], [total]))[: len(starts)] - starts


def positions_in(starts: Ints, total: int) -> Ints:
    """Each element's place in its segment."""
    return np.arange(total) - np.repeat(starts, sizes_of(starts, total))


def distinct(keys: Ints) -> Ints:
    """Sorted, without repeats. Several times faster than `np.unique` on keys that are nearly in order."""
    ordered = np.sort(keys, kind="stable")
    return ordered[starts_of(ordered)]


def numbered(keys: NDArray[Any]) -> tuple[Ints, Ints]:
    """Each key's number, in the order that the different keys appear, and each number's first index."""
    order = np.argsort(keys)
    starts = starts_of(keys[order])
    firsts = np.minimum.reduceat(order, starts)
    by_first = np.argsort(firsts)
    ranks, numbers = np.empty_like(by_first), np.empty_like(order)
    ranks[by_first] = np.arange(len(by_first))
    numbers[order] = np.repeat(ranks, sizes_of(starts, len(keys)))
    return numbers, firsts[by_first]


def mixed(first: NDArray[Any], second: NDArray[Any]) -> Hashes:
    """A digest of each pair of integers, by the finalizer of SplitMix64. Their sums seldom collide."""
    digests = second.astype(np.uint64)
    digests += np.uint64(1)
    digests = digests * np.uint64(0x9E3779B97F4A7C15) + first.astype(np.uint64, copy=False)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        digests ^= digests >> np.uint64(shift)
        digests *= np.uint64(factor)
    digests ^= digests >> np.uint64(31)
    return np.asarray(digests)


def spread(runs: Ints, most: int) -> Ints:
    """At most `most` runs, evenly spaced."""
    return runs if len(runs) <= most else runs[np.arange(most) * len(runs) // most]


def without(keys: Ints, others: Ints) -> Ints:
    """Like `np.setdiff1d`, which hashes every key, and takes seconds for a million."""
    return distinct(keys[~np.isin(keys, others)])


def in_both(keys: Ints, others: Ints) -> Ints:
    """Like `np.intersect1d`, which is as slow."""
    return distinct(keys[np.isin(keys, others)])


def joined(parts: list[Ints]) -> Ints:
    return np.concatenate([np.zeros(0, dtype=np.int64), *parts])


def quantiles(ordered: Floats, starts: Ints, sizes: Ints, share: float) -> Floats:
    """A quantile of each sorted segment, interpolated as `np.quantile` does."""
    position = (sizes - 1) * share
    below, above = (ordered[starts + edge(position).astype(np.int64)] for edge in (np.floor, np.ceil))
    return np.asarray(below + (above - below) * (position % 1))


def weighted_quantiles(values: Floats, weights: Floats, shares: list[float]) -> list[float]:
    """The same as `np.quantile` when the weights are equal."""
    order = np.argsort(values, kind="stable")
    middles = weights[order].cumsum() - weights[order] / 2
    wanted = middles[0] + np.array(shares) * (middles[-1] - middles[0])
    return list(np.interp(wanted, middles, values[order]).tolist())
