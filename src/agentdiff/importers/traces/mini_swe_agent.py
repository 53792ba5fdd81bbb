"""mini-swe-agent's `.traj.json` files. In version 1 a command is a fenced block, and later a tool call.

https://mini-swe-agent.com/latest/usage/output_files/
"""

import re
from collections.abc import Iterator
from typing import Any

from agentdiff.importers.files.source import Source
from agentdiff.importers.traces.format import Format, Object
from agentdiff.importers.traces.swe_bench import coding_run, instance_of
from agentdiff.importers.traces.transcript import RunSummary, Transcript, assistant
from agentdiff_collector.normalize.messages import read_message, text_of
from agentdiff_collector.normalize.values import listed, mapping
from agentdiff_collector.records import Record

_NAME = "mini-swe-agent"
_BLOCK = re.compile(r"```bash\s*\n(.*?)\n```", re.DOTALL)
_FAILED = re.compile(r"<returncode>-?[1-9]|The last command <command>.*</command> timed out", re.DOTALL)


def _read(source: Source) -> Iterator[list[Record]]:
    for content in source.objects():
        info = mapping(content.get("info"))
        transcript = Transcript(source, _NAME, _NAME)
        transcript.model = mapping(mapping(info.get("config")).get("model")).get("model_name")
        waiting: list[Any] | None = None
        for message in map(mapping, listed(content.get("messages"))):
            extra = mapping(message.get("extra"))
            # A reply in the wrong form is kept only inside the complaint about it.
            if message.get("role") == "assistant" or "actions" in extra or "response" in extra:
                waiting = _add_request(transcript, message, extra)
            elif waiting is None:
                transcript.add(message, extra.get("timestamp"))
            elif waiting:
                words = text_of(message.get("content") or message.get("output"))
                failed = bool(extra.get("returncode") or _FAILED.match(words or ""))
                transcript.tool_result(waiting.pop(0), words, failed=failed, end=extra.get("timestamp"))
        result = RunSummary(
            task=content.get("instance_id") or instance_of(source),
            ending=info.get("exit_status"),
            totals={"cost": mapping(info.get("model_stats")).get("instance_cost") or None},
        )
        yield coding_run(source, transcript, result, [content.get("messages"), info.get("model_stats")])


def _add_request(transcript: Transcript, message: Object, extra: Object) -> list[Any]:
    """Return the ids of the commands that were run."""
    response = mapping(extra.get("response")) or message
    items = listed(message.get("output")) or ([message] if message.get("role") == "assistant" else [])
    words = "\n".join(filter(None, (read_message(item).text for item in items)))
    actions = [mapping(action) for action in listed(extra.get("actions"))]
    if "actions" not in extra and len(blocks := _BLOCK.findall(words)) == 1:
        actions = [{"command": blocks[0].strip()}]
    calls = [(action.get("tool_call_id"), "bash", {"command": action.get("command")}) for action in actions]
    reason = mapping(next(iter(listed(response.get("choices"))), None)).get("finish_reason")
    transcript.request(
        [assistant(words, calls)],
        model=response.get("model"),
        usage={"cost": extra.get("cost") or None} | mapping(response.get("usage")),
        end=extra.get("timestamp"),
        response_id=response.get("id"),
        finish_reason=None if reason == "tool_calls" and not calls else reason,
    )
    return [call_id for call_id, _, _ in calls]


def _recognises(opening: Object) -> bool:
    info = mapping(opening.get("info"))
    is_named = str(opening.get("trajectory_format")).startswith(_NAME) or "mini_version" in info
    return is_named or ("exit_status" in info and "messages" in opening)


FORMAT = Format(name=_NAME, title="mini-swe-agent trajectories", recognises=_recognises, records=_read)
