"""Runs that replay another's model responses, as from a cache or a cassette, and so are no new sample."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from agentdiff.model.run import Run


def without_replays(base: Sequence[Run], head: Sequence[Run]) -> tuple[list[Run], list[Run], int]:
    """Each side with its replays counted once, and how many runs of head replay one of base."""
    sides = [[(run, _response_ids(run)) for run in side] for side in (base, head)]
    uses = Counter(ids for side in sides for _, ids in side if ids)
    if not _ids_are_real([[run for run, ids in side if uses[ids] > 1] for side in sides]):
        return list(base), list(head), 0
    kept: list[dict[object, Run]] = [{}, {}]
    for side, first in zip(sides, kept, strict=True):
        for number, (run, ids) in enumerate(side):
            first.setdefault(ids or number, run)
    shared = sum(isinstance(key, tuple) for key in kept[0].keys() & kept[1].keys())
    return list(kept[0].values()), list(kept[1].values()), shared


def _response_ids(run: Run) -> tuple[str, ...]:
    """Empty unless every request has one: a run that is replayed in part is still a new sample."""
    ids = []
    for step in run.steps:
        if step.kind == "llm":
            if not step.response_id:
                return ()
            ids.append(step.response_id)
    return tuple(ids)


def _ids_are_real(sides: list[list[Run]]) -> bool:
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
