"""Inspect's logs: an `.eval` archive with a member for each sample, or one JSON file.

https://inspect.aisi.org.uk/eval-logs.html
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from agentdiff.importers.files.archive import Archive
from agentdiff.importers.files.source import Source
from agentdiff.importers.traces.format import Format, Object
from agentdiff.importers.traces.spans import text
from agentdiff.importers.traces.transcript import RunSummary, Transcript
from agentdiff_collector.errors import InvalidInput
from agentdiff_collector.normalize import Call
from agentdiff_collector.normalize.messages import text_of
from agentdiff_collector.normalize.values import as_arguments, label, listed, mapping, number, truth
from agentdiff_collector.records import Record

_NAME = "inspect"
_HEADERS = ("header.json", "_journal/start.json")
_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
_ATTACHMENT = "attachment://"
_NOT_THE_AGENT = ("grader", "judge", "scorer", "user")


def _read(source: Source) -> Iterator[list[Record]]:
    if not source.is_archive:
        for header, sample in source.entries("samples"):
            if "epoch" in mapping(sample):
                yield _run(source, mapping(header.get("eval")), mapping(sample))
        return
    with source.archive() as archive:
        if archive.is_cut_short:
            source.report_damage(f"the archive is cut short after {len(archive.members):,} whole members")
        if (
            name := next((name for name in _HEADERS if name in archive.members), None)
        ) is None and not archive.is_cut_short:
            raise InvalidInput("this zip archive is not an Inspect log. Unpack it, and give the folder.")
        spec = mapping(next(_member(source, archive, name), {}).get("eval")) if name else {}
        for name in archive.members:
            if name.startswith("samples/") and name.endswith(".json"):
                yield from (_run(source, spec, sample) for sample in _member(source, archive, name))


def _member(source: Source, archive: Archive, name: str) -> Iterator[Object]:
    try:
        content = archive.read(name).decode(errors="replace")
    except InvalidInput as error:
        source.report_damage(str(error))
    else:
        yield from Source(source.path / name, source.batch, content).objects()


@dataclass(eq=False)
class _Place:
    """Whose work the events inside one of Inspect's spans are."""

    outer: "_Place | None" = None
    name: Any = None
    transcript: Transcript | None = None
    call_id: Any = None
    in_agent: bool = False

    def conversation(self, time: Any) -> Transcript:
        if self.transcript is None:
            assert self.outer is not None
            self.transcript = self.outer.conversation(time).subagent(self.call_id, self.name, time)
        return self.transcript


class _Sample:
    """Replays a sample's events into a transcript. The events of scorers have no place."""

    def __init__(self, source: Source, sample: Object) -> None:
        self._source = source
        self._attachments = mapping(sample.get("attachments"))
        self._messages = listed(mapping(sample.get("events_data")).get("messages"))
        self.transcript = Transcript(source, _NAME, start=sample.get("started_at"))
        self._top = _Place(transcript=self.transcript)
        self._places: dict[str | None, _Place | None] = {}
        self._calling: list[_Place] = []
        self._callers: dict[str | None, Transcript] = {}
        self.requests = 0

    def replay(self, events: Any, around: _Place | None = None) -> None:
        """Older logs mark scorers by steps, and nest a tool's events inside its own."""
        scoring = False
        for event in map(mapping, listed(events)):
            kind = event.get("event")
            if kind == "step" and event.get("type") == "scorer":
                scoring = event.get("action") == "begin"
            key = label(event.get("parent_id" if kind == "span_begin" else "span_id"))
            place = None if scoring else self._places.get(key, around or self._top)
            if kind == "span_begin":
                self._places[label(event.get("id"))] = place and self._inside(place, event)
            elif kind == "model" and (place is None or event.get("role") in _NOT_THE_AGENT):
                self._source.drop("model requests of graders and simulated users")
            elif place and kind == "model":
                self._request(place.conversation(event.get("timestamp")), event)
            elif place and kind == "tool":
                self._call(place, event)
            elif place and kind == "subtask":
                self.replay(event.get("events"), place)

    def _inside(self, place: _Place, span: Object) -> _Place | None:
        kind, name = span.get("type"), span.get("name")
        if kind in ("scorers", "scorer", "scanners", "scanner"):
            return None
        if kind in ("tool", "handoff") and not (place in self._calling and place.outer):
            self._calling.append(inner := _Place(place, name))
            return inner
        if kind != "agent":
            return place
        if place.in_agent:
            return _Place(place, name, in_agent=True)
        if place is self._top:
            self.transcript.agent = self.transcript.agent or label(name)
            return _Place(transcript=self.transcript, in_agent=True)
        return _Place(place.outer, name, place.transcript, place.call_id, in_agent=True)

    def _request(self, transcript: Transcript, event: Object) -> None:
        sent = listed(event.get("input")) or [
            message
            for bounds in map(listed, listed(event.get("input_refs")))
            if [type(bound) for bound in bounds] == [int, int]
            for message in self._messages[bounds[0] : bounds[1]]
        ]
        roles = [mapping(message).get("role") for message in sent]
        spoken = max((index for index, role in enumerate(roles) if role == "assistant"), default=-1)
        for message in map(mapping, self._resolved(sent[spoken + 1 :])):
            if message.get("role") == "system":
                transcript.system_prompt = text_of(message.get("content"))
            elif message.get("role") != "tool" or transcript.awaits(message.get("tool_call_id")):
                transcript.add(message | {"is_error": bool(message.get("error"))})
        output = mapping(self._resolved(event.get("output")))
        choice = mapping(next(iter(listed(output.get("choices"))), None))
        reply = _as_sent(mapping(choice.get("message")))
        transcript.tools = text(self._resolved(event.get("tools")) or None)
        transcript.request(
            [reply] if choice else [],
            model=output.get("model") or event.get("model"),
            usage=output.get("usage"),
            start=event.get("timestamp"),
            end=event.get("completed"),
            finish_reason=choice.get("stop_reason"),
            error=event.get("error"),
        )
        self._callers |= {label(call["id"]): transcript for call in reply["tool_calls"]}
        self.requests += 1

    def _call(self, place: _Place, event: Object) -> None:
        call_id, name = label(event.get("id")), label(event.get("function")) or ""
        # A call's span begins just before its event, and holds the work that the tool does.
        inner = self._calling.pop() if self._calling else _Place(place, event.get("agent") or name)
        inner.call_id = call_id
        caller = self._callers.get(call_id) or (inner.outer or place).conversation(event.get("timestamp"))
        result, error = self._resolved(event.get("result")), mapping(event.get("error"))
        caller.tool_result(
            call_id,
            error.get("message") or (text_of(result) if isinstance(result, list) else result),
            failed=bool(error or event.get("failed")),
            end=event.get("completed"),
            call=Call(name, call_id, as_arguments(self._resolved(event.get("arguments")))),
        )
        self.replay(event.get("events"), inner)

    def _resolved(self, value: Any) -> Any:
        """`value` with the long texts that the log keeps apart put back."""
        if isinstance(value, str) and value.startswith(_ATTACHMENT):
            return self._attachments.get(value.removeprefix(_ATTACHMENT), value)
        if isinstance(value, dict):
            return {key: self._resolved(item) for key, item in value.items()}
        return [self._resolved(item) for item in value] if isinstance(value, list) else value


def _as_sent(message: Object) -> Object:
    """Inspect gives a call's name under `function`, where OpenAI has an object."""
    calls = [
        {"id": call.get("id"), "name": call.get("function"), "arguments": call.get("arguments")}
        for call in map(mapping, listed(message.get("tool_calls")))
    ]
    return {"role": "assistant", "content": message.get("content"), "tool_calls": calls}


def _run(source: Source, spec: Object, sample: Object) -> list[Record]:
    replayed = _Sample(source, sample)
    replayed.replay(sample.get("events"))
    for message in map(mapping, [] if replayed.requests else listed(sample.get("messages"))):
        is_reply = message.get("role") == "assistant"
        replayed.transcript.add(_as_sent(message) if is_reply else message, model=spec.get("model"))
    scores, verdicts = _scores(spec, mapping(sample.get("scores")))
    limit, error = mapping(sample.get("limit")).get("type"), mapping(sample.get("error")).get("message")
    result = RunSummary(
        task="/".join(filter(None, (label(spec.get("task")), label(sample.get("id"))))),
        repeat=sample.get("epoch"),
        run_id=sample.get("uuid"),
        passed=all(verdicts.values()) if verdicts else None,
        scores=scores,
        ending=f"{limit}_limit" if limit else "error" if error else "completed",
        failed_checks=[name for name, passed in verdicts.items() if not passed],
        error=error,
    )
    return replayed.transcript.records(result, [spec.get("run_id"), spec.get("task_id")])


def _scores(spec: Object, given: Object) -> tuple[dict[str, float], dict[str, bool]]:
    """Every score, and the verdicts of the scorers that grade: by letter, by truth, or for accuracy."""
    for_accuracy = {
        label(scorer.get("name"))
        for scorer in map(mapping, listed(spec.get("scorers")))
        if "accuracy" in str(scorer.get("metrics"))
    }
    scores, verdicts = {}, {}
    for scorer, score in given.items():
        value = mapping(score).get("value")
        parts = (
            {f"{scorer}.{key}": part for key, part in value.items()}
            if isinstance(value, dict)
            else {scorer: value}
        )
        for name, part in parts.items():
            amount = _GRADES.get(str(part), number(truth(part)) if number(part) is None else number(part))
            if amount is not None:
                scores[name] = amount
                if name == scorer and (scorer in for_accuracy or isinstance(part, bool) or part in _GRADES):
                    verdicts[name] = amount >= 1
    return scores, verdicts


FORMAT = Format(
    name=_NAME,
    title="Inspect logs",
    recognises=lambda opening: {"task", "created"} <= mapping(opening.get("eval")).keys(),
    records=_read,
)
