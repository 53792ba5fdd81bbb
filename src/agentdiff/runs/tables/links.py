"""Which units bear on each other, so that a run whose records lie in several segments is assembled whole.

Each unit has keys of three kinds. Units are linked if they *share* a key, or if one *wants* a key that
another *offers*. Linking too much only costs time. A rule of assembly that looks across traces must
have its keys here, or its result would depend on how the records fell into files.
"""

from collections.abc import Sequence
from itertools import accumulate, chain

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from xxhash import xxh3_64_intdigest

from agentdiff.model.run import Run
from agentdiff.model.table import Indices
from agentdiff.runs.tables.grouping import Unit
from agentdiff.runs.tables.segment import Segment

_PERIOD_NS = 60 * 10**9
_SLACK_NS = 2 * 10**9
# A run that claims to last longer has a wrong clock. Duplicates of its steps are looked for only this long.
_MOST_PERIODS = 24 * 60

_encode = msgspec.json.Encoder().encode


def links_of(units: Sequence[Unit]) -> pa.Table:
    """A row for each unit."""
    keys = list(map(_keys, units))
    arrays = {
        name: _hashed([own[at] for own in keys]) for at, name in enumerate(("shares", "wants", "offers"))
    }
    return pa.table({"unit": pa.array([unit.name for unit in units], pa.string()), **arrays})


def _hashed(lists: list[list[object]]) -> pa.Array:
    digests = np.fromiter(map(xxh3_64_intdigest, map(_encode, chain.from_iterable(lists))), np.uint64)
    return pa.ListArray.from_arrays(pa.array([0, *accumulate(map(len, lists))], pa.int32()), digests)


def _keys(unit: Unit) -> tuple[list[object], list[object], list[object]]:
    # A whole trace is nothing to the same trace under another ref. Part of a trace needs all the rest.
    shares: list[object] = [(unit.name, ref) for ref in unit.whole_refs]
    wants: list[object] = [] if unit.whole_refs else [unit.name]
    offers: list[object] = [unit.name]
    for fragment in unit.fragments:
        run = fragment.run
        side = run.ref, run.repeat
        for _, outcome in fragment.outcomes:
            if outcome.response_id:
                wants.append(outcome.response_id)
        if not fragment.is_run:
            wants.append(run.run_id)
            continue
        if fragment.named:
            shares.append((side, run.run_id))
        if run.run_id != unit.name:
            offers.append(run.run_id)
        ids: list[object] = [step.response_id for step in run.steps if step.response_id]
        ids += [(side, call_id) for call_id in fragment.call_ids if call_id]
        offers += ids
        if fragment.may_duplicate:
            wants += ids + [(side, result.id) for result in fragment.results if result.id]
        for period in _periods(run):
            (wants if fragment.may_duplicate else offers).append((side, period))
    return shares, wants, offers


def _periods(run: Run) -> range:
    start = run.start_ns or 0
    end = start + int((run.duration_ms or 0) * 1e6)
    first, last = (start - _SLACK_NS) // _PERIOD_NS, (end + _SLACK_NS) // _PERIOD_NS
    return range(first, min(last + 1, first + _MOST_PERIODS))


def linked_across(segments: Sequence[Segment]) -> tuple[Indices, Indices, Indices]:
    """The units that are linked, directly or not, to one in another segment.

    For each: its segment's index, its row in that segment, and a number that it shares with its linked units.
    """
    starts = np.cumsum([0, *(segment.units for segment in segments)])
    keys, units = _pairs(segments, starts, "shares")
    wanted, wanting = _pairs(segments, starts, "wants")
    if len(wanted):
        offered, offering = _pairs(segments, starts, "offers", among=np.unique(wanted))
        met = np.isin(wanted, offered)
        keys = np.concatenate([keys, wanted[met], offered])
        units = np.concatenate([units, wanting[met], offering])
    order = np.argsort(keys)
    keys, units = keys[order], units[order]
    same = keys[1:] == keys[:-1]
    group = _groups(int(starts[-1]), units[:-1][same], units[1:][same])
    segment = np.repeat(np.arange(len(segments)), np.diff(starts))
    crossing = np.zeros(len(group), dtype=bool)
    crossing[group[segment != segment[group]]] = True
    found = np.flatnonzero(crossing[group])
    return segment[found], found - starts[segment[found]], group[found]


def _pairs(
    segments: Sequence[Segment], starts: Indices, kind: str, among: Indices | None = None
) -> tuple[Indices, Indices]:
    """The keys of one kind, each beside its unit."""
    keys, units = [np.zeros(0, dtype=np.uint64)], [np.zeros(0, dtype=np.int64)]
    for segment, start in zip(segments, starts, strict=False):
        lists = segment.read("links", kind).combine_chunks()
        own, rows = lists.flatten().to_numpy(), pc.list_parent_indices(lists).to_numpy()
        kept = slice(None) if among is None else among[np.searchsorted(among[:-1], own)] == own
        keys.append(own[kept])
        units.append(rows[kept] + start)
    return np.concatenate(keys), np.concatenate(units)


def _groups(size: int, one: Indices, other: Indices) -> Indices:
    """For each unit, the lowest of those that the pairs connect it to."""
    group = np.arange(size)
    while (apart := group[one] != group[other]).any():
        one, other = one[apart], other[apart]
        np.minimum.at(group, np.maximum(group[one], group[other]), np.minimum(group[one], group[other]))
        while ((above := group[group]) != group).any():
            group = above
    return group
