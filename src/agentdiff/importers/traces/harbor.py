"""A Harbor trial: a folder with the outcome in `result.json`, and the agent's work as an ATIF trajectory.

https://github.com/laude-institute/harbor/blob/main/src/harbor/models/trial/result.py
"""

from collections.abc import Iterator

from agentdiff.importers.files.source import Source
from agentdiff.importers.traces.atif import add_trajectory
from agentdiff.importers.traces.format import Format, Object
from agentdiff.importers.traces.transcript import RunSummary, Transcript
from agentdiff_collector.normalize.values import label, listed, mapping, number
from agentdiff_collector.records import Record

_NAME = "harbor"
_TOTALS = {
    "n_input_tokens": "prompt_tokens",
    "n_cache_tokens": "cached_tokens",
    "n_output_tokens": "completion_tokens",
    "cost_usd": "cost",
}


def _read(source: Source) -> Iterator[list[Record]]:
    folder = source.path.parent
    for trial in source.objects():
        times, agent = mapping(trial.get("agent_execution")), mapping(trial.get("agent_info"))
        transcript = Transcript(source, _NAME, agent.get("name"), times.get("started_at"))
        stages = [label(mapping(step).get("step_name")) for step in listed(trial.get("step_results"))]
        for stage in [
            folder,
            *(each for name in stages for each in folder.glob("steps/*") if each.name == name),
        ]:
            if part := source.beside(stage / "agent" / "trajectory.json"):
                for trajectory in part.objects():
                    add_trajectory(part, transcript, trajectory)
                transcript.gap = "cut_short" if part.is_damaged else transcript.gap
            # The agent's own logs are there too, and describe the same run again.
            source.batch.used |= {(stage / name).absolute() for name in ("agent", "verifier", "artifacts")}
        result = _result(trial)
        result.end, result.failed_checks = times.get("finished_at"), _failed_tests(source)
        yield transcript.records(result, trial.get("id"))


def _result(trial: Object) -> RunSummary:
    given = mapping(mapping(trial.get("verifier_result")).get("rewards"))
    rewards = {name: amount for name, value in given.items() if (amount := number(value)) is not None}
    raised = label(mapping(trial.get("exception_info")).get("exception_type"))
    verifier_broke = not rewards and bool(trial.get("verifier"))
    passed = None
    if rewards:
        passed = rewards.get("reward", min(rewards.values())) >= 1
    elif raised and trial.get("agent_execution") and not verifier_broke:
        passed = False
    stated = mapping(trial.get("agent_result"))
    return RunSummary(
        task=trial.get("task_name"),
        run_id=trial.get("trial_name"),
        passed=passed,
        scores=rewards,
        ending=raised or "completed",
        broken_scorers=["verifier"] if verifier_broke else [],
        error=None if rewards or verifier_broke else raised,
        totals={name: stated.get(key) or None for key, name in _TOTALS.items()},
    )


def _failed_tests(source: Source) -> list[str]:
    report = source.beside(source.path.parent / "verifier" / "ctrf.json")
    tests = listed(mapping(next(report.objects(), {}).get("results")).get("tests")) if report else []
    return [str(test.get("name")) for test in map(mapping, tests) if test.get("status") == "failed"]


FORMAT = Format(
    name=_NAME,
    title="Harbor trials",
    recognises=lambda opening: {"task_name", "trial_name"} <= opening.keys(),
    records=_read,
)
