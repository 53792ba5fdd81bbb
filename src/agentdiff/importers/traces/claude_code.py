"""Claude Code's transcripts, from `~/.claude/projects` or as `--output-format stream-json` prints them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from agentdiff.importers.files.source import Source
from agentdiff.importers.traces.format import Format, Object
from agentdiff.importers.traces.transcript import RunSummary, Transcript
from agentdiff_collector.normalize import Call
from agentdiff_collector.normalize.messages import read_message
from agentdiff_collector.normalize.values import count, first, label, listed, mapping
from agentdiff_collector.records import Record

_NAME = "claude-code"
# The program writes these as the user's messages.
_NOT_THE_USER = (
    "<local-command-",
    "<command-name>",
    "<system-reminder>",
    "<ide_",
    "<task-notification>",
    "[Request interrupted",
    "Caveat: ",
)
_TOTALS = {
    "inputTokens": "input_tokens",
    "outputTokens": "output_tokens",
    "cacheReadInputTokens": "cache_read_input_tokens",
    "cacheCreationInputTokens": "cache_creation_input_tokens",
}


@dataclass
class _Session:
    source: Source
    threads: dict[str | None, list[Object]] = field(default_factory=dict)
    """The messages of each conversation. The main one has the key None."""
    agents: dict[str | None, str] = field(default_factory=dict)
    """The id of the subagent that each call started."""
    result: RunSummary = field(default_factory=RunSummary)
    is_whole: bool = True
    _thread_of: dict[str | None, str | None] = field(default_factory=dict)

    def add(self, line: Object) -> None:
        self.result.workspace = self.result.workspace or line.get("cwd")
        self.result.run_id = self.result.run_id or first(line, ("sessionId", "session_id"))
        if line.get("type") == "result":
            self._add_result(line)
        own_id = label(line.get("uuid"))
        if own_id and own_id in self._thread_of:
            return
        thread = label(line.get("parent_tool_use_id"))
        if line.get("isSidechain"):
            thread = (
                label(line.get("agentId")) or self._thread_of.get(label(line.get("parentUuid"))) or own_id
            )
        self._thread_of[own_id] = thread
        if line.get("type") in ("user", "assistant"):
            self.threads.setdefault(thread, []).append(line)
            started = label(mapping(first(line, ("toolUseResult", "tool_use_result"))).get("agentId"))
            for result in read_message(line.get("message")).results if started else ():
                self.agents[result.id] = started or ""

    def _add_result(self, line: Object) -> None:
        models = [mapping(usage) for usage in mapping(line.get("modelUsage")).values()]
        totals = {name: sum(count(usage.get(key)) or 0 for usage in models) for key, name in _TOTALS.items()}
        self.result.totals = (totals if models else {}) | {"cost": line.get("total_cost_usd")}
        self.result.ending = line.get("subtype")
        self.result.error = (line.get("result") or line.get("subtype")) if line.get("is_error") else None

    def lines_of(self, call: Call) -> list[Object]:
        """The messages of the subagent that a call started, from this file or from one of its own."""
        prompt, agent = mapping(call.arguments).get("prompt"), self.agents.get(call.id)
        for key, lines in self.threads.items():
            opening = read_message(lines[0].get("message")).text
            if key and (key in (call.id, agent) or (opening and opening == prompt)):
                return self.threads.pop(key)
        if agent is None or agent in self.source.batch.shared.setdefault(_NAME, set()):
            return []
        self.source.batch.shared[_NAME].add(agent)
        here = self.source.path.parent
        for folder in (
            here / self.source.name.removesuffix(".jsonl") / "subagents",
            here / "subagents",
            here,
        ):
            if agent.isalnum() and (part := self.source.beside(folder / f"agent-{agent}.jsonl")):
                self.source.beside(folder / f"agent-{agent}.meta.json")
                inner = _Session(part)
                for line in part.objects():
                    inner.add(line)
                self.agents |= inner.agents
                return [line for lines in inner.threads.values() for line in lines]
        self.is_whole = False
        return []


def _read(source: Source) -> Iterator[list[Record]]:
    session = _Session(source)
    for line in source.objects():
        # Printed sessions may follow one another in a file.
        if line.get("subtype") == "init" and session.result.run_id not in (None, line.get("session_id")):
            yield from _run(session)
            session = _Session(source)
        session.add(line)
    yield from _run(session, cut_short=source.is_damaged)


def _run(session: _Session, *, cut_short: bool = False) -> Iterator[list[Record]]:
    if not session.threads:
        return
    shared = session.source.batch.shared
    if None in session.threads:
        shared.setdefault(_NAME, set())
    elif _NAME in shared:
        session.source.drop("subagents' transcripts whose call is in no session that was given")
        return
    else:
        # With no session beside it, a subagent's transcript is a run of its own.
        session.result.run_id = next(iter(session.threads))
        session.threads[None] = session.threads.pop(session.result.run_id)
    transcript = Transcript(session.source, _NAME, _NAME)
    _add_thread(session, transcript, session.threads.pop(None))
    for lines in list(session.threads.values()):
        _add_thread(session, transcript.subagent(None, "subagent", lines[0].get("timestamp")), lines)
    transcript.gap = "cut_short" if cut_short else None if session.is_whole else "subagent"
    yield transcript.records(session.result, session.result.run_id)


def _add_thread(session: _Session, transcript: Transcript, lines: list[Object]) -> None:
    for line in _with_whole_replies(lines):
        message, time = mapping(line.get("message")), line.get("timestamp")
        read = read_message(message)
        if line.get("type") == "user":
            if read.results or not (line.get("isMeta") or line.get("isCompactSummary")):
                transcript.add({"role": "user", "content": _without_notices(message.get("content"))}, time)
        elif line.get("isApiErrorMessage"):
            transcript.request([], end=time, error=read.text or True)
        elif message.get("model") != "<synthetic>":
            transcript.model = message.get("model")
            transcript.request(
                [{"role": "assistant", "content": message.get("content")}],
                usage=message.get("usage"),
                end=time,
                response_id=line.get("requestId") or line.get("request_id") or message.get("id"),
                finish_reason=message.get("stop_reason"),
            )
            for call in read.calls:
                if call.name in ("Task", "Agent", "Skill") and (inner := session.lines_of(call)):
                    name = mapping(call.arguments).get("subagent_type") or "general-purpose"
                    _add_thread(session, transcript.subagent(call.id, name), inner)


def _without_notices(content: Any) -> list[Any]:
    blocks = listed(content) or [{"type": "text", "text": content}]
    return [block for block in blocks if not str(mapping(block).get("text")).startswith(_NOT_THE_USER)]


def _with_whole_replies(lines: Iterable[Object]) -> list[Object]:
    """Each block of a reply has a line of its own, which repeats the usage so far."""
    replies: dict[Any, Object] = {}
    whole = []
    for line in lines:
        message = mapping(line.get("message"))
        key = label(message.get("id")) if line.get("type") == "assistant" else None
        if key and (earlier := replies.get(key)):
            known = mapping(earlier["message"])
            content = listed(known.get("content")) + listed(message.get("content"))
            earlier["message"] = (
                known | {name: value for name, value in message.items() if value} | {"content": content}
            )
        else:
            replies[key] = line
            whole.append(line)
    return whole


def _recognises(opening: Object) -> bool:
    kind = opening.get("type")
    if "sessionId" in opening or "parentUuid" in opening:
        return isinstance(kind, str) and (kind.islower() and "startTime" not in opening)
    if "session_id" in opening:
        return kind in ("system", "user", "assistant") and ("subtype" in opening or "message" in opening)
    return kind == "file-history-snapshot" or (kind == "summary" and "leafUuid" in opening)


FORMAT = Format(
    name=_NAME,
    title="Claude Code transcripts",
    recognises=_recognises,
    records=_read,
    part_of=lambda source, opening: (
        _NAME if opening.get("isSidechain") or source.name.startswith("agent-") else None
    ),
)
