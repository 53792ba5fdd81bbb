"""SWE-agent's `.traj` files, which give usage only for the whole run.

https://swe-agent.com/latest/usage/trajectories/
"""

from collections.abc import Iterator

from agentdiff.importers.files.source import Source
from agentdiff.importers.traces.format import Format, Object, first_in
from agentdiff.importers.traces.swe_bench import coding_run, instance_of
from agentdiff.importers.traces.transcript import RunSummary, Transcript, assistant
from agentdiff_collector.normalize.messages import read_message
from agentdiff_collector.normalize.values import listed, mapping
from agentdiff_collector.records import Record

_NAME = "swe-agent"
# Its own commands. Any other action is a line for the shell.
_COMMANDS = frozenset(
    {"open", "goto", "scroll_up", "scroll_down", "create", "edit", "insert", "submit", "str_replace_editor"}
    | {"search_dir", "search_file", "find_file", "set_cursors", "filemap"}
)
_REJECTED_EDIT = ("Your proposed edit has introduced new syntax error", "No replacement was performed")


def _read(source: Source) -> Iterator[list[Record]]:
    for content in source.objects():
        # With retries, the file is that of the chosen attempt, and lists them all.
        source.drop("attempts that were not chosen", max(len(listed(content.get("attempts"))) - 1, 0))
        transcript = Transcript(source, _NAME, _NAME)
        transcript.model = mapping(
            mapping(mapping(content.get("replay_config")).get("agent")).get("model")
        ).get("name")
        _add_steps(transcript, content)
        info = mapping(content.get("info"))
        stats = mapping(info.get("model_stats"))
        totals = {"input": "tokens_sent", "output": "tokens_received", "cost": "instance_cost"}
        result = RunSummary(
            task=instance_of(source),
            ending=info.get("exit_status"),
            totals={name: stats.get(key) or None for name, key in totals.items()},
        )
        yield coding_run(source, transcript, result, [str(source.path.absolute()), info])


def _add_steps(transcript: Transcript, content: Object) -> None:
    history = [
        message for message in map(mapping, listed(content.get("history"))) if not message.get("is_demo")
    ]
    replies = [message for message in history if message.get("role") == "assistant"]
    for message in history[: history.index(replies[0]) if replies else None]:
        transcript.add(message)
    steps = [mapping(step) for step in listed(content.get("trajectory"))]
    for index, step in enumerate(steps or replies):
        action, observation = str(step.get("action") or "").strip(), step.get("observation")
        reply = replies[index] if index < len(replies) else {}
        if str(reply.get("action") or "").strip() == action and read_message(reply).calls:
            transcript.request([{key: reply.get(key) for key in ("role", "content", "tool_calls")}])
        elif action and not action.startswith("exit_"):
            name, arguments = _call(action)
            transcript.request([assistant(step.get("thought"), [(None, name, arguments)])])
        else:
            # The harness ends a run that is over a limit with a step of its own.
            continue
        transcript.tool_result(None, observation, failed=str(observation).lstrip().startswith(_REJECTED_EDIT))


def _call(action: str) -> tuple[str, Object]:
    name, *rest = action.split(maxsplit=1)
    if name in _COMMANDS:
        return name, {"arguments": rest[0]} if rest else {}
    return "bash", {"command": action}


def _recognises(opening: Object) -> bool:
    return "observation" in first_in(opening.get("trajectory")) or "agent" in first_in(opening.get("history"))


FORMAT = Format(name=_NAME, title="SWE-agent trajectories", recognises=_recognises, records=_read)
