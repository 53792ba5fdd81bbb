"""Runs that replay another's model responses, as from a cache or a cassette, and so are no new sample."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from agentdiff.model import Run


def without_replays(base: Sequence[Run], head: Sequence[Run]) -> tuple[list[Run], list[Run], int]:
    """Each side with its replays counted once, and how many runs of head replay one of base."""
    sides = [[(run, _response_ids(run)) for run in side] for side in (base, head)]
    uses = Counter(ids for side in sides for _, ids in side if ids)
    if not _ids_are_real([(run, ids) for side in sides for run, ids in side if uses[ids] > 1]):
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


def _ids_are_real(repeated: list[tuple[Run, tuple[str, ...]]]) -> bool:
    """Mock servers give one id, or a count that restarts, to different responses. That is no replay."""
    said: dict[str | None, Any] = {}
    for run, _ in repeated:
        for step, following in zip(run.steps, [*run.steps[1:], None], strict=True):
            if step.kind == "llm":
                is_call = following and following.kind == "tool" and following.parallel is None
                call = (following.name, following.arguments) if following and is_call else None
                response = (run.task, step.output, step.output_tokens, call)
                if said.setdefault(step.response_id, response) != response:
                    return False
    return True
