"""The numbers that sum up a pair of runs, as agent-trajectory-diff defines them."""

from collections import defaultdict
from collections.abc import Hashable, Sequence, Set
from typing import NamedTuple

from agentdiff.diff.align.options import Options
from agentdiff.model.run import Run, Step
from agentdiff.model.values import canonical


class Overlap(NamedTuple):
    divergence: float
    """One minus the share of steps that both runs take."""
    recovery_steps: tuple[int, int]
    """For each run, the good steps after a failure, up to the first that the other run takes too."""


def overlap(a: Run, b: Run, orders: Sequence[Sequence[Step]], options: Options) -> Overlap:
    """`orders` are the steps of each run. Unlike the alignment, this reads no values by default."""
    # In spans a request is named after its model, and another model is not another path. In
    # agent-trajectory-diff's files its name says what it is for, such as "plan".
    names_requests = options.follows_peer(a, b)
    captured = all(any(step.arguments is not None for step in run.steps) for run in (a, b))

    def signature(step: Step) -> Hashable:
        name = step.name if names_requests or step.kind != "llm" else ""
        if not captured or not step.arguments:
            return step.kind, name
        if options.strict_tool_signatures:
            return step.kind, name, canonical(step.arguments)
        return step.kind, name, frozenset(step.arguments if isinstance(step.arguments, dict) else ())

    left, right = orders
    shared = _common(list(map(signature, left)), list(map(signature, right)))
    total = len(left) + len(right)
    return Overlap(
        (total - 2 * len(shared)) / total if total else 0.0,
        (_recovery(left, shared.keys()), _recovery(right, set(shared.values()))),
    )


def _common(left: Sequence[Hashable], right: Sequence[Hashable]) -> dict[int, int]:
    """The positions of a longest common subsequence, by the bit-parallel method.

    The recovery count depends on which one, so ties fall as in agent-trajectory-diff: from the end, and by
    skipping on the right first. In row i, bit j is set if the item j of `right` adds nothing to the length.
    """
    places: dict[Hashable, int] = defaultdict(int)
    for position, item in enumerate(right):
        places[item] |= 1 << position
    everything = (1 << len(right)) - 1
    rows = [everything]
    for item in left:
        hits = rows[-1] & places[item]
        rows.append(((rows[-1] + hits) | (rows[-1] - hits)) & everything)
    pairs = {}
    i, j = len(left) - 1, len(right) - 1
    while i >= 0 and j >= 0:
        if left[i] == right[j]:
            pairs[i] = j
            i, j = i - 1, j - 1
        elif rows[i + 1] >> j & 1:
            j -= 1
        else:
            i -= 1
    return pairs


def _recovery(steps: Sequence[Step], shared: Set[int]) -> int:
    count, recovering = 0, False
    for position, step in enumerate(steps):
        count += recovering and not step.is_error
        recovering = step.is_error or (recovering and position not in shared)
    return count


def recovery_ratio(baseline: float, candidate: float) -> float:
    return candidate / baseline if baseline else float(candidate)


def change_pct(before: float | None, after: float | None) -> float | None:
    """None if either is unknown. Other tools write 0 for unknown, so a fall to 0 is no saving."""
    if before is None or after is None or (before and not after):
        return None
    if not before:
        return 100.0 if after else 0.0
    # Rounded, so that a rise of exactly the limit is not over it by the last bit of a float.
    return round(100 * (after - before) / before, 9)


def total_tokens(run: Run) -> int | None:
    known = [count for count in (run.input_tokens, run.output_tokens) if count is not None]
    return sum(known) if known else None
