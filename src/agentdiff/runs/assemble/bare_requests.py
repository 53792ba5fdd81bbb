"""Joins the requests of an agent that has no span around it, so that each request starts a new trace."""

from msgspec.structs import replace

from agentdiff.model.run import Step
from agentdiff.runs.assemble.rows import Fragment
from agentdiff.runs.assemble.turns import end_to_end
from agentdiff_collector.normalize import Result


def with_bare_requests_joined(fragments: list[Fragment]) -> list[Fragment]:
    """A bare request that answers the calls of an earlier one goes on with it. `fragments` are in order."""
    chains: list[list[Fragment]] = []
    waiting: dict[tuple[str | None, ...], list[Fragment]] = {}
    for fragment in fragments:
        if fragment.may_duplicate != "request":
            chains.append([fragment])
            continue
        run = fragment.run
        side = (run.ref, run.repeat, run.task, run.run_id if fragment.named else None)
        keys = [(*side, result.id) for result in fragment.results if result.id]
        chain = next((waiting.pop(key) for key in keys if key in waiting), [])
        if not chain:
            chains.append(chain)
        chain.append(fragment)
        waiting |= {(*side, call_id): chain for call_id in fragment.call_ids if call_id}
    return [chain[0] if len(chain) == 1 else _joined(chain) for chain in chains]


def _joined(chain: list[Fragment]) -> Fragment:
    run = end_to_end(chain)
    results = {result.id: result for fragment in chain for result in fragment.results}
    call_ids = [call_id for fragment in chain for call_id in fragment.call_ids]
    steps = [
        _answered(step, results.get(call_id) if call_id else None)
        for step, call_id in zip(run.steps, call_ids, strict=True)
    ]
    last = chain[-1].run
    elapsed = ((last.start_ns or 0) - (run.start_ns or 0)) / 1e6 + (last.duration_ms or 0)
    return replace(
        chain[0],
        run=replace(run, steps=steps, duration_ms=elapsed),
        call_ids=call_ids,
        record_ids=[record_id for fragment in chain for record_id in fragment.record_ids],
        outcomes=[reported for fragment in chain for reported in fragment.outcomes],
    )


def _answered(step: Step, result: Result | None) -> Step:
    if result is None:
        return replace(step, turn=0)
    error = (result.output or "error") if result.is_error else None
    return replace(step, turn=0, output=result.output, is_error=result.is_error, error=error)
