"""A bisection as JSON. Lines of the repository are shown, and users' values only on request."""

import msgspec

from agentdiff.diff.bisect.result import Bisection
from agentdiff.report.json import plain


def render(result: Bisection, *, show_values: bool = False) -> str:
    fields = msgspec.to_builtins(result)
    private = fields.pop("private_tasks")
    for change in filter(None, (fields["change"], fields["led_by"])):
        public = change.pop("summary_without_values")
        del change["rising"]
        if not show_values:
            change["summary"] = public or change["summary"]
            change["tasks"] = ["(hidden)" if task in private else task for task in change["tasks"]]
    return plain.render(fields)
