"""Finds the fewest parts of a commit that make a change, when each trial of a subset is noisy.

The parts are put in a line, and `Search` finds the shortest prefix that shows the change. Its last part is
needed. That part is kept, and the search goes on among those before it until what is kept is enough. Where
prefixes do not run, the parts that they leave undecided are reduced by delta debugging (Zeller and
Hildebrandt, 2002).
"""

from collections.abc import Callable, Hashable, Sequence
from itertools import combinations
from typing import Generic, TypeVar

import numpy as np

from agentdiff.diff.bisect.search import Known, Search, chain

Part = TypeVar("Part", bound=Hashable)

_MOST_SUBSETS = 40
"""Delta debugging can take a number of trials that is quadratic in the parts, so it stops here."""


def shows_change(known: Known, observe: Callable[[], float | None], at_least: int = 0) -> bool | None:
    """Whether one version behaves as the bad ones do. None if it does not run, or its scores never settle."""
    search = Search(np.array([[True, False]]), known)
    for _ in range(at_least):
        if search.runnable[0]:
            search.record(0, observe())
    settled = search.run(lambda _: observe())
    return bool(search.probabilities[0] > 0.5) if settled and search.runnable[0] else None


class Minimizer(Generic[Part]):
    def __init__(self, observe: Callable[[frozenset[Part]], float | None], known: Known) -> None:
        """`observe` runs the good version with some parts applied, and gives None if that does not run."""
        self._observe, self._known = observe, known

    def smallest(self, parts: Sequence[Part]) -> list[Part]:
        """The parts that are enough for the change, given that all of them are and that none is not."""
        kept: list[Part] = []
        rest, had_to_guess = list(parts), False
        while rest:
            first, last = self._shortest_prefix(kept, rest)
            undecided, rest = rest[max(first - 1, 0) : last], rest[: max(first - 1, 0)]
            kept = [*self._reduced(undecided, [*rest, *kept]), *kept]
            had_to_guess |= len(undecided) > 1
        return self._without_passengers(kept) if had_to_guess and len(kept) > 2 else kept

    def _without_passengers(self, kept: list[Part]) -> list[Part]:
        """Drop parts that are there only because they do not run without each other, such as a rename."""

        def is_enough_without(dropped: Sequence[Part]) -> bool | None:
            rest = frozenset(kept).difference(dropped)
            return bool(rest) and shows_change(self._known, lambda: self._observe(rest))

        if len(kept) > _MOST_SUBSETS:
            return kept
        bound = []
        for part in list(kept):
            if (is_enough := is_enough_without([part])) is None:
                bound.append(part)
            elif is_enough:
                kept.remove(part)
        for group in [bound, *combinations(bound, 2)][:_MOST_SUBSETS]:
            if len(group) > 1 and set(group) <= set(kept) and is_enough_without(group):
                kept = [part for part in kept if part not in group]
        return kept

    def _shortest_prefix(self, kept: list[Part], rest: list[Part]) -> tuple[int, int]:
        """The least and the most that the length of the shortest sufficient prefix of `rest` can be."""
        lengths = range(0 if kept else 1, len(rest) + 1)
        prior = np.ones(len(lengths))
        # Most changes need one part alone, so once one is kept it gets half the weight.
        prior[0] = len(rest) if kept else 1
        search = Search(chain(len(lengths)), self._known, prior)
        if not search.run(lambda at: self._observe(frozenset([*kept, *rest[: lengths[at]]]))):
            return 0, len(rest)
        self._known = search.learned()
        leaders = search.leaders()
        return lengths[leaders[0]], lengths[leaders[-1]]

    def _reduced(self, parts: list[Part], beside: list[Part]) -> list[Part]:
        tried: set[frozenset[Part]] = set()
        pieces = 2
        while len(parts) > 1:
            size = -(-len(parts) // pieces)
            starts = range(0, len(parts), size)
            alone = [parts[at : at + size] for at in starts]
            for subset in (*alone, *(parts[:at] + parts[at + size :] for at in starts)):
                if len(tried) >= _MOST_SUBSETS:
                    return parts
                if (applied := frozenset([*beside, *subset])) not in tried:
                    tried.add(applied)
                    if shows_change(self._known, lambda: self._observe(applied)):
                        parts, pieces = subset, 2 if subset in alone else max(pieces - 1, 2)
                        break
            else:
                if size == 1:
                    break
                pieces *= 2
        return parts
