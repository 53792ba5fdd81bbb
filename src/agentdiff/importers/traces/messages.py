"""Chat messages in OpenAI's, Anthropic's or any other shape that the normalizer reads.

A run is a list of messages, or an object with such a list under `messages`. That object may also name its
task, trial and outcome, which makes this the shortest way to bring in runs from anywhere else.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from agentdiff.importers.files.source import Source
from agentdiff.importers.traces.format import Format, Object, first_in
from agentdiff.importers.traces.spans import text
from agentdiff.importers.traces.transcript import RunSummary, Transcript
from agentdiff_collector.normalize.messages import read_message, text_of
from agentdiff_collector.normalize.values import first, label, listed, mapping, number, truth
from agentdiff_collector.records import Record

_NAME = "messages"
_LISTS = ("messages", "input", "contents")


def _read(source: Source) -> Iterator[list[Record]]:
    loose = []
    for index, (_, entry) in enumerate(source.entries()):
        if isinstance(entry, list):
            yield run_of(source, _NAME, {"messages": entry}, index)
        elif _messages_in(mapping(entry)):
            yield run_of(source, _NAME, entry, index)
        else:
            loose.append(entry)
    if any(read_message(message).role for message in loose):
        yield run_of(source, _NAME, {"messages": loose}, -1, cut_short=source.is_damaged)
    else:
        source.drop("entries with no messages", len(loose))


def _messages_in(run: Object) -> list[Any]:
    return [] if "role" in run or "call_id" in run else listed(first(run, _LISTS))


def run_of(source: Source, format: str, run: Object, index: int, *, cut_short: bool = False) -> list[Record]:
    transcript = Transcript(source, format, first(run, ("agent", "agent_name")))
    transcript.model, transcript.tools = run.get("model"), text(run.get("tools"))
    transcript.system_prompt = text_of(first(run, ("system", "instructions")))
    transcript.gap = "cut_short" if cut_short else None
    add_messages(transcript, _messages_in(run))
    given = mapping(run.get("scores")) | {key: run.get(key) for key in ("score", "reward")}
    result = RunSummary(
        task=first(run, ("task", "task_id")),
        repeat=first(run, ("trial", "repeat")),
        run_id=run.get("run_id"),
        passed=truth(run.get("passed")),
        scores={name: score for name, value in given.items() if (score := number(value)) is not None},
        ending=run.get("ending"),
        failed_checks=[name for check in listed(run.get("failed_checks")) if (name := label(check))],
        error=run.get("error"),
        totals=mapping(run.get("usage")),
    )
    return transcript.records(result, [source.name, index])


def add_messages(transcript: Transcript, messages: Iterable[Any]) -> None:
    reply: list[Any] = []
    for message in messages:
        fields, read = mapping(message), read_message(message)
        # The Responses API gives one response as several items, of which the calls have no role.
        is_item = "role" not in fields and (fields.get("type") == "reasoning" or "call_id" in fields)
        goes_on = is_item or (
            bool(reply) and "role" not in mapping(reply[-1]) and "call_id" in mapping(reply[-1])
        )
        if reply and not (goes_on and not read.results and read.role in ("assistant", None)):
            _add_reply(transcript, reply)
            reply = []
        if read.role == "assistant":
            reply.append(message)
        else:
            transcript.add(message, fields.get("timestamp"))
    if reply:
        _add_reply(transcript, reply)


def _add_reply(transcript: Transcript, items: list[Any]) -> None:
    # LangChain keeps a message's fields under `kwargs` or `data`, and the provider's in its metadata.
    fields = mapping(items[0])
    fields = mapping(first(fields, ("kwargs", "data"))) or fields
    fields = mapping(fields.get("response_metadata")) | fields
    transcript.request(
        items,
        model=first(fields, ("model", "model_name")),
        usage=first(fields, ("usage_metadata", "usage", "token_usage")),
        end=fields.get("timestamp"),
        finish_reason=first(fields, ("finish_reason", "stop_reason")),
    )


def _recognises(opening: Object) -> bool:
    # A platform's trace may show its input, which is a list of messages, long before its own keys.
    return "projectId" not in opening and any(
        "role" in each for each in (opening, *(first_in(opening.get(key)) for key in _LISTS))
    )


FORMAT = Format(
    name=_NAME,
    title="lists of OpenAI or Anthropic messages",
    recognises=_recognises,
    records=_read,
    peer_rules=True,
)
