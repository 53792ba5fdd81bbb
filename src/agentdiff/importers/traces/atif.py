"""The Agent Trajectory Interchange Format, which Harbor's agents write.

https://github.com/laude-institute/harbor/tree/main/src/harbor/models/trajectories
"""

from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

from agentdiff.importers.files.source import Source
from agentdiff.importers.traces.format import Format, Object
from agentdiff.importers.traces.spans import text
from agentdiff.importers.traces.transcript import RunSummary, Transcript, assistant
from agentdiff_collector.normalize.messages import text_of
from agentdiff_collector.normalize.values import label, listed, mapping
from agentdiff_collector.records import Record

_NAME = "atif"


def _read(source: Source) -> Iterator[list[Record]]:
    for index, trajectory in enumerate(source.objects()):
        transcript = Transcript(source, _NAME)
        totals = add_trajectory(source, transcript, trajectory)
        yield transcript.records(
            RunSummary(totals=totals), [trajectory.get("session_id"), source.name, index]
        )


def add_trajectory(source: Source, transcript: Transcript, trajectory: Object) -> Object:
    """Add a trajectory, its continuations and its subagents. Return the totals that it states."""
    source.batch.used.add(source.path.absolute())
    while True:
        agent = mapping(trajectory.get("agent"))
        transcript.agent, transcript.model = label(agent.get("name")), agent.get("model_name")
        transcript.tools = text(agent.get("tool_definitions"))
        steps = [mapping(step) for step in listed(trajectory.get("steps"))]
        lists_calls = any(step.get("tool_calls") for step in steps)
        for step in steps:
            if not step.get("is_copied_context"):
                _add_step(source, transcript, trajectory, step, lists_calls)
        if (following := _referred(source, transcript, trajectory.get("continued_trajectory_ref"))) is None:
            totals = mapping(trajectory.get("final_metrics"))
            return {key.removeprefix("total_"): value for key, value in totals.items() if value}
        trajectory = following


def _add_step(
    source: Source, transcript: Transcript, trajectory: Object, step: Object, lists_calls: bool
) -> None:
    words, time = text_of(step.get("message")), step.get("timestamp")
    calls = [
        (call.get("tool_call_id"), call.get("function_name"), call.get("arguments"))
        for call in map(mapping, listed(step.get("tool_calls")))
    ]
    results = [mapping(result) for result in listed(mapping(step.get("observation")).get("results"))]
    if step.get("source") == "user":
        transcript.user(words, time)
    elif step.get("source") == "system":
        transcript.system_prompt = transcript.system_prompt or words
    elif step.get("llm_call_count") == 0:
        # The agent's own code made these calls.
        transcript.calls([assistant(None, calls)])
    else:
        metrics = mapping(step.get("metrics"))
        # Of two names for one count the first is read, and the standard one is to be trusted.
        usage = metrics | mapping(metrics.get("extra")) | metrics
        # An agent that writes its actions as text has results and no calls, which a comparison must know.
        acted = "tool_calls" if results and not lists_calls else None
        model = step.get("model_name")
        transcript.request([assistant(words, calls)], model=model, usage=usage, end=time, finish_reason=acted)
    for result in results:
        call_id = result.get("source_call_id")
        if calls and (transcript.awaits(call_id) or call_id is None):
            call_id = call_id or next((each for each, _, _ in calls if transcript.awaits(each)), None)
            failed = mapping(result.get("extra")).get("is_error") is True
            transcript.tool_result(call_id, text_of(result.get("content")), failed=failed)
        for reference in map(mapping, listed(result.get("subagent_trajectory_ref"))):
            if inner := _embedded(trajectory, reference) or _referred(
                source, transcript, reference.get("trajectory_path")
            ):
                add_trajectory(source, transcript.subagent(call_id, None, time), inner)


def _embedded(trajectory: Object, reference: Object) -> Object | None:
    inner = listed(trajectory.get("subagent_trajectories"))
    for index, each in enumerate(inner):
        if mapping(each).get("trajectory_id") == reference.get("trajectory_id"):
            return mapping(inner.pop(index))
    return None


def _referred(source: Source, transcript: Transcript, reference: Any) -> Object | None:
    """The trajectory in another file. Only the same folder is searched, and each file is read once."""
    if not reference:
        return None
    path = source.path.parent / PurePath(str(reference)).name
    if any(path.with_name(path.name + suffix).absolute() in source.batch.used for suffix in ("", ".gz")):
        return None
    if (found := next(part.objects(), None) if (part := source.beside(path)) else None) is None:
        transcript.gap = "subagent"
    return found


def _part_of(source: Source, _: Object) -> str | None:
    """Continuations and subagents have names such as `trajectory.cont-1.json`."""
    return _NAME if "trajectory." in source.name.removesuffix("json").removesuffix("trajectory.") else None


FORMAT = Format(
    name=_NAME,
    title="ATIF trajectories",
    recognises=lambda opening: str(opening.get("schema_version")).startswith("ATIF"),
    records=_read,
    part_of=_part_of,
)
