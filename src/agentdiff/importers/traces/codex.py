"""Codex's rollouts, as it keeps them under `~/.codex/sessions`. A subagent has a file of its own.

https://github.com/openai/codex/blob/main/codex-rs/protocol/src/protocol.rs
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from agentdiff.importers.files.source import Source
from agentdiff.importers.traces.format import Format, Object
from agentdiff.importers.traces.spans import text
from agentdiff.importers.traces.transcript import RunSummary, Transcript, assistant
from agentdiff_collector.normalize.failure import reports_failure
from agentdiff_collector.normalize.messages import text_of
from agentdiff_collector.normalize.values import count, first, label, mapping
from agentdiff_collector.records import Record

_NAME = "codex"
# The program writes these as the user's messages.
_CONTEXT = re.compile(
    r"\s*(?:<[a-z_]+_(?:context|instructions|notification|aborted)>|<skill>|# AGENTS\.md instructions)"
)
# These lines come before a command's output, and differ on every run.
_HEADER = re.compile(r"^(?:Chunk ID|Wall time|Original token count): .*\n", re.MULTILINE)


@dataclass
class _Request:
    model: Any
    usage: Object | None
    end: Any = None
    words: list[str] = field(default_factory=list)
    calls: list[tuple[Any, Any, Any]] = field(default_factory=list)
    outputs: list[tuple[Object, Any]] = field(default_factory=list)


class _Rollout:
    """Groups a rollout's items into requests, which only its counts of tokens mark."""

    def __init__(self, source: Source) -> None:
        self.meta: Object = {}
        self.ending: Any = None
        self.events: list[_Request | tuple[str, Any]] = []
        """The requests, and the user's words with their time."""
        self._model: Any = None
        self._total: Any = None
        self._unclaimed: list[Object] = []
        lines = [(line, mapping(line.get("payload")) or line) for line in source.objects()]
        self._has_records = any(line.get("type") == "token_usage_record" for line, _ in lines)
        self._has_usage = self._has_records or any(payload.get("info") for _, payload in lines)
        for line, payload in lines:
            # A subagent's file begins with a copy of its parent's history.
            inherited = count(self.meta.get("subagent_history_start_ordinal")) or 0
            if "ordinal" not in line or (count(line["ordinal"]) or 0) >= inherited:
                self._add(line, payload)
        self.events += [_Request(self._model, usage) for usage in self._unclaimed]

    def _add(self, line: Object, payload: Object) -> None:
        kind, time = str(payload.get("type") or line.get("type")), line.get("timestamp")
        if kind == "session_meta" or "type" not in line:
            self.meta = self.meta or payload
        elif kind == "turn_context":
            self._model = payload.get("model")
        elif kind == "token_usage_record":
            self._add_usage(mapping(payload.get("usage")))
        elif kind == "token_count" and not self._has_records:
            # The same count is sent again whenever the rate limits change.
            info = mapping(payload.get("info"))
            if info and info.get("total_token_usage") != self._total:
                self._total = info.get("total_token_usage")
                self._add_usage(mapping(info.get("last_token_usage")))
        elif kind in ("task_complete", "turn_aborted"):
            self.ending = payload.get("reason") or kind
        elif line.get("type") != "event_msg":
            self._add_item(kind, payload, time)

    def _add_item(self, kind: str, item: Object, time: Any) -> None:
        words = text_of(item.get("content")) if kind == "message" else None
        if item.get("role") == "user":
            if words and not _CONTEXT.match(words):
                self.events.append((words, time))
        elif kind.endswith("_output"):
            if request := next((each for each in reversed(self.events) if isinstance(each, _Request)), None):
                request.outputs.append((item, time))
        elif kind.endswith("_call"):
            call_id, name = first(item, ("call_id", "id")), item.get("name") or kind.removesuffix("_call")
            arguments = {"input": item["input"]} if "input" in item else first(item, ("arguments", "action"))
            self._request(time).calls.append((call_id, name, arguments))
        elif kind == "reasoning" or item.get("role") == "assistant":
            self._request(time).words += [words] if words else []

    def _request(self, time: Any) -> _Request:
        last = self.events[-1] if self.events else None
        if not isinstance(last, _Request) or (last.outputs and (last.usage or not self._has_usage)):
            last = _Request(self._model, self._unclaimed.pop(0) if self._unclaimed else None)
            self.events.append(last)
        last.end = last.end if last.outputs else time
        return last

    def _add_usage(self, usage: Object) -> None:
        """Versions differ in whether the count comes before or after the items that it is for."""
        if not (usage.get("input_tokens") or usage.get("output_tokens")):
            return
        if self.events and isinstance(last := self.events[-1], _Request) and last.usage is None:
            last.usage = usage
        else:
            self._unclaimed.append(usage)


def _read(source: Source) -> Iterator[list[Record]]:
    source.batch.used.add(source.path.absolute())
    rollout = _Rollout(source)
    if rollout.events:
        transcript = Transcript(source, _NAME, _NAME)
        _add_rollout(source, transcript, rollout)
        transcript.gap = "cut_short" if source.is_damaged else transcript.gap
        result = RunSummary(
            run_id=rollout.meta.get("id"), ending=rollout.ending, workspace=rollout.meta.get("cwd")
        )
        yield transcript.records(result, rollout.meta.get("id"))


def _add_rollout(source: Source, transcript: Transcript, rollout: _Rollout) -> None:
    transcript.system_prompt = text(
        mapping(rollout.meta.get("base_instructions")).get("text") or rollout.meta.get("instructions")
    )
    spawned: dict[Any, str] = {}
    for event in rollout.events:
        if not isinstance(event, _Request):
            transcript.user(*event)
            continue
        reply = assistant("\n".join(event.words), event.calls)
        transcript.request([reply], model=event.model, usage=event.usage, end=event.end)
        spawns = [call_id for call_id, name, _ in event.calls if name == "spawn_agent"]
        for item, time in event.outputs:
            output, failed = _output(first(item, ("output", "tools")))
            transcript.tool_result(item.get("call_id"), output, failed=failed, end=time)
            if item.get("call_id") in spawns and not failed:
                spawned[label(item.get("call_id"))] = output or ""
    for part in source.batch.parts.pop(f"{_NAME} {rollout.meta.get('id')}", ()):
        source.batch.used.add(part.path.absolute())
        inner = _Rollout(part)
        names = [name for key in ("id", "agent_path") if (name := label(inner.meta.get(key)))]
        call_id = next(
            (call for call, output in spawned.items() if any(name in output for name in names)), None
        )
        spawned.pop(call_id, None)
        role = _spawn(inner.meta).get("agent_role") or "subagent"
        _add_rollout(part, transcript.subagent(call_id, role, inner.meta.get("timestamp")), inner)
    if spawned:
        transcript.gap = "subagent"


def _output(given: Any) -> tuple[str | None, bool]:
    """A tool's output without its timings, and whether the tool failed."""
    if "exit_code" in (metadata := mapping(mapping(given).get("metadata"))):
        return text(mapping(given).get("output")), metadata["exit_code"] != 0
    words = (text_of(given) if isinstance(given, list) else None) or text(given)
    return words and _HEADER.sub("", words, count=3), reports_failure(words)


def _spawn(meta: Object) -> Object:
    return mapping(mapping(mapping(meta.get("source")).get("subagent")).get("thread_spawn"))


def _part_of(_: Source, opening: Object) -> str | None:
    meta = mapping(opening.get("payload"))
    parent = _spawn(meta).get("parent_thread_id") or meta.get("parent_thread_id")
    return f"{_NAME} {parent}" if parent else None


def _recognises(opening: Object) -> bool:
    is_early = {"id", "timestamp", "instructions"} <= opening.keys()
    return is_early or (
        opening.get("type") in ("session_meta", "response_item", "turn_context") and "payload" in opening
    )


FORMAT = Format(name=_NAME, title="Codex rollouts", recognises=_recognises, records=_read, part_of=_part_of)
