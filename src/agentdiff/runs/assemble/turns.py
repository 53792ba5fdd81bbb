"""The turns of a conversation, each from a trace of its own, put end to end."""

from msgspec.structs import replace

from agentdiff.model.run import Run, Step
from agentdiff.model.totals import known_sum
from agentdiff.runs.assemble.merging import filled
from agentdiff.runs.assemble.rows import Fragment


def end_to_end(fragments: list[Fragment]) -> Run:
    """`fragments` are in order of time."""
    if len(fragments) == 1:
        return fragments[0].run
    runs = [fragment.run for fragment in fragments]
    whole = runs[0]
    for run in runs[1:]:
        whole = filled(whole, run)
    return replace(
        whole,
        task=next((run.task for run in runs if run.task), ""),
        steps=_steps(fragments),
        output=next((run.output for run in reversed(runs) if run.output), None),
        # The time between turns is the user's.
        duration_ms=known_sum(run.duration_ms for run in runs),
        incomplete=tuple(sorted({gap for run in runs for gap in run.incomplete})),
        instrumentation=tuple(sorted({scope for run in runs for scope in run.instrumentation})),
        attributes={key: value for run in reversed(runs) for key, value in run.attributes.items()},
        trace_ids=tuple(dict.fromkeys(trace_id for run in runs for trace_id in run.trace_ids)),
    )


def _steps(fragments: list[Fragment]) -> list[Step]:
    steps: list[Step] = []
    turn = groups = 0
    # A call that waits for approval is asked for in one turn, and runs in the next.
    waiting: dict[tuple[str, str], int] = {}
    for fragment in fragments:
        places: list[int] = []
        asked = {}
        for step, call_id in zip(fragment.run.steps, fragment.call_ids, strict=True):
            earlier = waiting.pop((step.name, call_id), None) if call_id else None
            if earlier is not None and _resumes(step, places, fragment):
                before = steps[earlier]
                moved = replace(step, parent=before.parent, parallel=before.parallel, turn=before.turn)
                # The earlier step has the model's own arguments, and the resumed span may have a bare value.
                arguments = step.arguments if before.arguments is None else before.arguments
                steps[earlier] = replace(filled(moved, before), arguments=arguments)
                places.append(earlier)
                continue
            if call_id and step.output is None and not step.is_error:
                asked[step.name, call_id] = len(steps)
            places.append(len(steps))
            parent = None if step.parent is None else places[step.parent]
            parallel = None if step.parallel is None else step.parallel + groups
            steps.append(replace(step, parent=parent, parallel=parallel, turn=step.turn + turn))
        waiting = asked
        turn += 1 + max((step.turn for step in fragment.run.steps), default=0)
        groups += len(places)
    return steps


def _resumes(step: Step, places: list[int], fragment: Fragment) -> bool:
    """A call that follows a request of its own turn is a new one, even under an id that was used before."""
    earlier = fragment.run.steps[: len(places)]
    return step.span_id is not None and not any(
        each.kind == "llm" and each.parent is None for each in earlier
    )
