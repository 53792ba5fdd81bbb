"""A CrewAI result, with the output of each task and the usage of the whole crew."""

from collections.abc import Iterator

from agentdiff.importers.files.source import Source
from agentdiff.importers.traces.format import Format, Object
from agentdiff.importers.traces.messages import add_messages
from agentdiff.importers.traces.transcript import RunSummary, Transcript, assistant
from agentdiff_collector.normalize.values import first, label, listed, mapping
from agentdiff_collector.records import Record

_NAME = "crewai"


def _tasks(crew: Object) -> list[Object]:
    return [mapping(task) for task in listed(first(crew, ("tasks_output", "tasks")))]


def _read(source: Source) -> Iterator[list[Record]]:
    for index, crew in enumerate(source.objects()):
        transcript = Transcript(source, _NAME)
        for task in _tasks(crew):
            transcript.agent = label(task.get("agent"))
            transcript.user(task.get("description"))
            add_messages(transcript, listed(task.get("messages")) or [assistant(task.get("raw"))])
        totals = {key: value for key, value in mapping(crew.get("token_usage")).items() if value}
        yield transcript.records(RunSummary(run_id=crew.get("id"), totals=totals), [source.name, index])


FORMAT = Format(
    name=_NAME,
    title="CrewAI results",
    recognises=lambda opening: any({"raw", "agent"} <= task.keys() for task in _tasks(opening)),
    records=_read,
    peer_rules=True,
)
