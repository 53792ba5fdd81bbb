"""One row of an alignment: a step of either run, or one of each."""

from typing import Any, Literal

from msgspec import Struct

from agentdiff.diff.align.changes import Change
from agentdiff.model.run import NumberedStep, Step, StepKind

Status = Literal["match", "changed", "added", "removed"]

_NOUNS = {"llm": "model request", "agent": "subagent", "retrieval": "retrieval", "answer": "final answer"}


class AlignedStep(Struct, kw_only=True, frozen=True):
    status: Status
    kind: StepKind | Literal["answer"]
    name: str
    depth: int = 0
    """How many subagents and tool calls it ran inside."""
    similarity: float = 0.0
    forks: bool = True
    """Whether this row alone would be a fork. The first row that does is the fork point."""
    moved: bool = False
    """The same call, in another place among its parallel siblings."""
    changes: tuple[Change, ...] = ()
    step_a: int | None = None
    step_b: int | None = None
    """The step's number in each run, from 1. None on the side that lacks it."""
    index_a: int | None = None
    index_b: int | None = None
    """Its index in `Run.steps`."""
    baseline_step: Step | None = None
    candidate_step: Step | None = None

    @property
    def label(self) -> str:
        """Such as `issue_refund` or `model request (gpt-4o)`. It holds no users' values."""
        name = f"({self.name})" if self.kind == "llm" and self.name else self.name
        return f"{_NOUNS.get(self.kind, '')} {name}".strip() or "unnamed step"

    @property
    def changed_arguments(self) -> list[Change]:
        """Numbers, flags and names that a tool was given in place of others."""
        if self.kind != "tool" or not self.forks:
            return []
        return [
            change
            for change in self.changes
            if change.part == "arguments" and change.status == "changed" and change.similarity == 0
        ]

    # The names by which agent-trajectory-diff's users read a row.

    @property
    def step_name(self) -> str:
        return self.name

    @property
    def diff_status(self) -> str:
        if self.status in ("added", "removed"):
            return self.status
        return "modified" if self.changes else "matched_commutative" if self.moved else "matched"

    @property
    def argument_diff(self) -> dict[str, dict[str, Any]] | None:
        return self._by_path("arguments")

    @property
    def output_diff(self) -> dict[str, dict[str, Any]] | None:
        return self._by_path("result", "text")

    def _by_path(self, *parts: str) -> dict[str, dict[str, Any]] | None:
        found = {
            change.path: {"status": change.status}
            | ({} if change.status == "added" else {"old_value": change.before})
            | ({} if change.status == "removed" else {"new_value": change.after})
            for change in self.changes
            if change.part in parts
        }
        return found or None


def number_of(step: Step, index: int) -> int:
    return step.number if isinstance(step, NumberedStep) else index + 1
