"""A LangGraph state or checkpoint, whose `messages` are the run."""

from collections.abc import Iterator
from typing import Any

from agentdiff.importers.files.source import Source
from agentdiff.importers.traces.format import Format, Object
from agentdiff.importers.traces.messages import run_of
from agentdiff_collector.normalize.values import first, mapping
from agentdiff_collector.records import Record

_NAME = "langgraph"


def _messages(state: Object) -> Any:
    return mapping(first(state, ("channel_values", "values")) or state).get("messages")


def _read(source: Source) -> Iterator[list[Record]]:
    for index, state in enumerate(source.objects()):
        known = {"messages": _messages(state), "run_id": first(state, ("id", "checkpoint_id"))}
        yield run_of(source, _NAME, state | known, index)


FORMAT = Format(
    name=_NAME,
    title="LangGraph states",
    recognises=lambda opening: isinstance(_messages(opening), list),
    records=_read,
    peer_rules=True,
)
