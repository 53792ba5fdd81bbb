"""What the user said in the course of a run. The run holds the first message, and its spans hold the rest."""

from agentdiff.model.run import Run
from agentdiff.report.html.pairs import first_prompt
from agentdiff.runs.scan import Reader
from agentdiff_collector.normalize import facts_of
from agentdiff_collector.records import Span

_MOST_BYTES = 32 * 2**20
"""Each request may repeat the whole conversation, so reading stops after this much."""


def user_messages(reader: Reader, run: Run) -> dict[int, str]:
    """By the index of the request that first answers each. A subagent's requests are left out."""
    records, said, budget = reader.open_records(run), dict(first_prompt(run)), _MOST_BYTES
    places = {each.span_id: at for at, each in enumerate(records.outlines) if isinstance(each, Span)}
    opening = last = None
    for index, step in enumerate(run.steps):
        if step.kind == "llm" and step.parent is None and step.span_id in places:
            if (budget := budget - records.size(places[step.span_id])) < 0:
                break
            # A request without a new message gives the opening one, and a retry gives the last one again.
            message = facts_of(records.whole(places[step.span_id])).prompt
            if message and message not in (run.prompt, opening, last):
                said[index] = message
            opening, last = opening or message, message
    return said
