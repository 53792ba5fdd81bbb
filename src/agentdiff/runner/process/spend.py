"""What runs cost, as far as that is known."""

from collections.abc import Iterable
from dataclasses import dataclass

from agentdiff.model.run import Run


@dataclass(frozen=True)
class Spend:
    known_usd: float
    """The cost of the requests that have a price."""
    runs: int
    unpriced_runs: int

    @property
    def usd(self) -> float | None:
        """The whole cost, if every run has one."""
        return self.known_usd if self.runs and not self.unpriced_runs else None


def spend_of(runs: Iterable[Run]) -> Spend:
    known, total, unpriced = 0.0, 0, 0
    for run in runs:
        total += 1
        if run.cost_usd is not None:
            known += run.cost_usd
        else:
            # The priced requests of a run that has no total were still paid for.
            known += sum(step.cost_usd or 0 for step in run.steps if step.kind == "llm")
            unpriced += 1
    return Spend(known, total, unpriced)
