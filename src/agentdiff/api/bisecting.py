"""`agentdiff bisect` as a function."""

import re
from functools import partial

from agentdiff.api.cohorts import compare_stored
from agentdiff.api.rules import run_queries
from agentdiff.diff import Settings
from agentdiff.diff.bisect.result import Bisection
from agentdiff.model.errors import AgentdiffError
from agentdiff.runner.bisect.bisection import bisect_refs, plan_bisection
from agentdiff.runner.bisect.reproducing import Reading
from agentdiff.runner.request import Request
from agentdiff.runner.session import reader_for


def run_bisection(request: Request, settings: Settings, finding: str | None = None) -> Bisection:
    """The request's base is the good ref and its head the bad one. Without `finding`, follows the worst."""
    if finding is not None and not re.fullmatch(r"[fc][0-9a-f]{9}", finding):
        raise AgentdiffError(
            f"--finding takes the id of a finding or a cause, such as f3a9c01b2e, not '{finding}'"
        )
    plan = plan_bisection(request)
    reader = reader_for(plan, settings.attributes)
    queries = partial(run_queries, settings.rules, reader)
    # A mistake in a query should cost no runs.
    queries()
    reading = Reading(
        settings=settings, compare=partial(compare_stored, reader, settings=settings), queries=queries
    )
    return bisect_refs(plan, reader, reading, finding)
