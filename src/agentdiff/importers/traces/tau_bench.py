"""τ-bench's results: a list of episodes, each with its messages and no usage.

https://github.com/sierra-research/tau-bench/blob/main/tau_bench/types.py
"""

from collections.abc import Iterator

from agentdiff.importers.files.source import Source
from agentdiff.importers.traces.format import Format, Object
from agentdiff.importers.traces.transcript import RunSummary, Transcript, assistant
from agentdiff_collector.normalize.values import listed, mapping, number
from agentdiff_collector.records import Record

_NAME = "tau-bench"
_TOOL_OUTPUT = "API output: "


def _read(source: Source) -> Iterator[list[Record]]:
    for index, episode in enumerate(source.objects()):
        transcript = Transcript(source, _NAME)
        _add_messages(transcript, [mapping(message) for message in listed(episode.get("traj"))])
        info, reward = mapping(episode.get("info")), number(episode.get("reward"))
        result = RunSummary(
            task=episode.get("task_id"),
            repeat=episode.get("trial"),
            passed=None if reward is None else abs(reward - 1) <= 1e-6,
            scores={} if reward is None else {"reward": reward},
            # An episode is scored when it is done, so one with no score ran out of steps.
            ending="error" if info.get("error") else "done" if info.get("reward_info") else "max_steps",
            failed_checks=list(_failed_checks(mapping(mapping(info.get("reward_info")).get("info")))),
            error=info.get("error"),
        )
        yield transcript.records(result, [source.name, index])


def _add_messages(transcript: Transcript, messages: list[Object]) -> None:
    """The ReAct agents write a call as JSON after "Action:", and are told its result as the user's words."""
    for message, following in zip(messages, [*messages[1:], {}], strict=False):
        content = str(message.get("content"))
        if message.get("role") == "assistant" and str(following.get("content")).startswith(_TOOL_OUTPUT):
            action = mapping(content.rpartition("Action:")[2].strip())
            transcript.request([assistant(content, [(None, action.get("name"), action.get("arguments"))])])
        elif message.get("role") == "user" and content.startswith(_TOOL_OUTPUT):
            transcript.tool_result(None, content.removeprefix(_TOOL_OUTPUT))
        else:
            transcript.add(message)


def _failed_checks(checks: Object) -> Iterator[str]:
    if number(checks.get("r_actions")) == 0:
        yield "database"
    yield from (f"output: {name}" for name, found in mapping(checks.get("outputs")).items() if not found)


FORMAT = Format(
    name=_NAME,
    title="τ-bench results",
    recognises=lambda opening: {"task_id", "reward", "traj"} <= opening.keys(),
    records=_read,
)
