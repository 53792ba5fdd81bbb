"""Refuses an `--evals` pattern that selects no task, before any repeat is paid for."""

import math
from collections.abc import Sequence
from difflib import get_close_matches
from typing import Protocol, runtime_checkable

from agentdiff.model.errors import AgentdiffError
from agentdiff.model.numbers import some
from agentdiff.model.tasks import is_selected
from agentdiff.runner.checkout.prepare import Checkout
from agentdiff.runner.plan import Plan
from agentdiff.runner.process.harness import Harness
from agentdiff.runner.session import Session, lanes_for


@runtime_checkable
class ListsTasks(Protocol):
    def task_names(self, checkout: Checkout, patterns: Sequence[str]) -> Sequence[str] | None:
        """The tasks that a repeat would run in `checkout`, or None if only running it would tell."""


def check_selection(plan: Plan, harness: Harness, session: Session) -> None:
    if not plan.tasks or plan.request.task_by or not isinstance(harness, ListsTasks):
        return
    known: list[str] = []
    for side in (plan.head, plan.base):
        copies = min(plan.request.runs, math.ceil(lanes_for(plan, harness) / 2))
        session.bench.set_up(side, copies=copies)
        with session.bench.checkout_of(side) as checkout:
            names = harness.task_names(checkout, plan.tasks)
        if names is None:
            return
        known += [name for name in names if name not in known]
        unmatched = [each for each in plan.tasks if not any(is_selected(name, [each]) for name in known)]
        if not unmatched:
            return
    nearest = get_close_matches(unmatched[0], known, n=len(known) or 1, cutoff=0)
    raise AgentdiffError(f"--evals '{unmatched[0]}' selects no task. There are: {some(nearest, 5) or 'none'}")
