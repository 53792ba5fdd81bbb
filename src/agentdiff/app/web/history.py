"""The history page, on which a change point opens the comparison of its two sides."""

from typing import cast, get_args

from agentdiff.api.history import Period, read_history
from agentdiff.app.web.addresses import Query, address
from agentdiff.diff.history.result import Change
from agentdiff.model.errors import AgentdiffError
from agentdiff.report.html.history import HistoryPage
from agentdiff.runs.scan import Reader


def history_page(reader: Reader, query: Query) -> HistoryPage:
    if (by := query.get("by")) not in (None, *get_args(Period)):
        raise AgentdiffError(f"'{by}' is not a period. Choose from: {', '.join(get_args(Period))}.")
    history = read_history(reader, (query.get("refs") or "").split(), by=cast(Period | None, by))

    def link(change: Change) -> str:
        parameters: dict[str, str | None] = {}
        for side, point in (("base", history.refs[change.base]), ("head", history.refs[change.head])):
            parameters |= {side: point.ref, f"{side}_since": point.since, f"{side}_until": point.until}
        return address("/compare", **parameters)

    return HistoryPage(history, link)
