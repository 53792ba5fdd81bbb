"""τ²-bench's results: one file, or a `results.json` with a folder of simulations beside it.

https://github.com/sierra-research/tau2-bench/blob/main/src/tau2/data_model/simulation.py
"""

from collections.abc import Iterator

from agentdiff.importers.files.source import Source
from agentdiff.importers.traces.format import Format, Object
from agentdiff.importers.traces.spans import text
from agentdiff.importers.traces.transcript import RunSummary, Transcript, assistant
from agentdiff_collector.normalize.values import label, listed, mapping, number
from agentdiff_collector.records import Record

_NAME = "tau2-bench"
_HARNESS_FAILED = ("infrastructure_error", "unexpected_error", "user_error")
# For each part of the reward: its list of checks, the key of a check's subject, and that of its verdict.
_CHECKS = {
    "ENV_ASSERTION": ("env_assertions", "env_assertion", "met"),
    "ACTION": ("action_checks", "action", "action_match"),
    "NL_ASSERTION": ("nl_assertions", "nl_assertion", "met"),
    "COMMUNICATE": ("communicate_checks", "info", "met"),
}


def _is_simulation(opening: Object) -> bool:
    return {"task_id", "termination_reason"} <= opening.keys()


def _read(source: Source) -> Iterator[list[Record]]:
    for header, entry in source.entries("simulations"):
        if "task_id" in (simulation := mapping(entry)):
            yield _run(source, mapping(header.get("info")), simulation)
        elif "info" in simulation:
            for path in sorted((source.path.parent / "simulations").glob("*.json*")):
                for each in part.objects() if (part := source.beside(path)) else ():
                    yield _run(source, mapping(simulation["info"]), each)
        else:
            source.drop("entries that are not simulations")


def _run(source: Source, info: Object, simulation: Object) -> list[Record]:
    agent = mapping(info.get("agent_info"))
    transcript = Transcript(source, _NAME, agent.get("implementation"), simulation.get("start_time"))
    transcript.model = agent.get("llm")
    transcript.system_prompt = text(
        simulation.get("policy") or mapping(info.get("environment_info")).get("policy")
    )
    source.drop("ticks of voice simulations", len(listed(simulation.get("ticks"))))
    for index, outer in enumerate(map(mapping, listed(simulation.get("messages")))):
        # The harness itself writes the opening greeting.
        if index or outer.get("role") != "assistant" or outer.get("usage") or outer.get("tool_calls"):
            for message in listed(outer.get("tool_messages")) or [outer]:
                _add(source, transcript, mapping(message))
    rewards, ending = mapping(simulation.get("reward_info")), simulation.get("termination_reason")
    reward = None if ending in _HARNESS_FAILED else number(rewards.get("reward"))
    result = RunSummary(
        task=simulation.get("task_id"),
        repeat=simulation.get("trial"),
        run_id=simulation.get("id"),
        passed=None if reward is None else abs(reward - 1) <= 1e-6,
        scores={} if reward is None else {"reward": reward},
        ending=ending,
        failed_checks=list(_failed_checks(rewards)),
        error=ending if ending in (*_HARNESS_FAILED, "agent_error") else None,
        end=simulation.get("end_time"),
    )
    return transcript.records(result, simulation.get("id"))


def _add(source: Source, transcript: Transcript, message: Object) -> None:
    time, content = message.get("timestamp"), message.get("content")
    calls = [mapping(call) for call in listed(message.get("tool_calls"))]
    if message.get("role") == "assistant":
        raw = mapping(message.get("raw_data"))
        transcript.request(
            [
                assistant(
                    content, ((call.get("id"), call.get("name"), call.get("arguments")) for call in calls)
                )
            ],
            # It writes a cost of 0 for a model that it has no price for.
            usage=mapping(raw.get("usage"))
            | mapping(message.get("usage"))
            | {"cost": message.get("cost") or None},
            end=time,
            finish_reason=mapping(next(iter(listed(raw.get("choices"))), raw)).get("finish_reason"),
        )
    elif message.get("role") == "user":
        source.drop("model requests of the simulated user", bool(message.get("usage")))
        source.drop("tool calls of the simulated user", len(calls))
        if content:
            transcript.user(content, time)
    elif message.get("role") == "tool" and transcript.awaits(label(message.get("id"))):
        transcript.tool_result(message.get("id"), content, failed=message.get("error") is True, end=time)


def _failed_checks(rewards: Object) -> Iterator[str]:
    """Only the checks that the reward is based on. The others are run too, and often fail in a good run."""
    for basis in map(str, listed(rewards.get("reward_basis"))):
        if basis == "DB" and mapping(rewards.get("db_check")).get("db_match") is False:
            yield "database"
        if basis in _CHECKS:
            checks, subject, verdict = _CHECKS[basis]
            for check in map(mapping, listed(rewards.get(checks))):
                if check.get(verdict) is False:
                    named = mapping(check.get(subject))
                    name = named.get("func_name") or named.get("name") or check.get(subject)
                    yield f"{basis.lower()}: {name}"


FORMAT = Format(
    name=_NAME,
    title="τ²-bench results",
    recognises=lambda opening: (
        _is_simulation(opening) or "simulations" in opening or "user_info" in mapping(opening.get("info"))
    ),
    records=_read,
    part_of=lambda _, opening: _NAME if _is_simulation(opening) else None,
)
