"""The run around a list of steps, for the files that give their steps outright."""

from collections.abc import Sequence
from typing import Any

from agentdiff.model.run import Run, Step
from agentdiff.model.totals import known_sum, with_totals
from agentdiff_collector.normalize.values import as_text


def run_of(steps: Sequence[Step], *, run_id: object, agent: object, given: Any, returned: Any) -> Run:
    prompt, name = _sole_text(given), as_text(agent) or None
    run = Run(
        task=prompt or name or "task",
        task_source="prompt" if prompt else "agent",
        steps=steps,
        run_id=as_text(run_id) or "",
        agent=name,
        prompt=prompt,
        output=_sole_text(returned),
        duration_ms=known_sum(step.duration_ms for step in steps),
    )
    return with_totals(run)


def _sole_text(payload: Any) -> str | None:
    """A payload as text, without the wrapper of one that has a single key."""
    if isinstance(payload, dict) and len(payload) <= 1:
        payload = next(iter(payload.values()), None)
    return as_text(payload) or None
