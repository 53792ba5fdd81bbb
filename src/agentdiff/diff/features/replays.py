"""Runs that replay another's model responses, as from a cache or a cassette, and so are no new sample."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from agentdiff.model.run import Run
from agentdiff.model.summaries import responses_digest
from agentdiff.model.table import RunTable


def without_replays(base: Sequence[Run], head: Sequence[Run]) -> tuple[RunTable, RunTable, int]:
    """Each side with its replays counted once, and how many runs of head replay one of base.

    A run that is replayed only in part is still a new sample.
    """
    sides = [RunTable.of(base), RunTable.of(head)]
    digests = [side.numbers(responses_digest) for side in sides]
    ordered = np.sort(np.concatenate(digests))
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    suspects = [np.flatnonzero(np.isin(own, repeated)) for own in digests]
    if not len(repeated) or not _ids_are_real(
        [side.take(at) for side, at in zip(sides, suspects, strict=True)]
    ):
        return sides[0], sides[1], 0
    firsts = [np.unique(own, return_index=True, equal_nan=False)[1] for own in digests]
    kept = [side.take(np.sort(at)) for side, at in zip(sides, firsts, strict=True)]
    return kept[0], kept[1], len(np.intersect1d(digests[0][suspects[0]], digests[1][suspects[1]]))


def _ids_are_real(sides: list[RunTable]) -> bool:
    """Mock servers give one id, or a count that restarts, to different responses. That is no replay."""
    places: dict[str | None, Any] = {}
    contents: list[dict[str | None, Any]] = [{}, {}]
    for runs, said in zip(sides, contents, strict=True):
        for run in runs:
            requests = [at for at, step in enumerate(run.steps) if step.kind == "llm"]
            for number, (at, end) in enumerate(pairwise([*requests, len(run.steps)])):
                step, calls = run.steps[at], sorted(run.steps[at + 1 : end], key=lambda call: call.name)
                place = (run.task, number, [call.name for call in calls])
                if places.setdefault(step.response_id, place) != place:
                    return False
                said.setdefault(step.response_id, (step.output, [call.arguments for call in calls]))
    return all(contents[0][id_] == contents[1][id_] for id_ in contents[0].keys() & contents[1].keys())
