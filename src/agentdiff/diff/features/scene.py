"""What every detector is given: the runs, with their steps sorted out in one pass."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from agentdiff.diff.features.layout import Layout
from agentdiff.diff.features.meanings import Judge
from agentdiff.diff.features.variables import indices
from agentdiff.model.run import Step
from agentdiff.model.settings import ArgumentRule, Similarity

CallKind = Literal["tool", "subagent", "skill"]


@dataclass(slots=True)
class Steps:
    """Some steps in order, each beside its run."""

    runs: list[int] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)


class Scene:
    def __init__(
        self,
        layout: Layout,
        whole: Sequence[int],
        rules: Sequence[ArgumentRule],
        similarity: Similarity | None,
    ) -> None:
        self.layout, self.rules = layout, rules
        self.judge = Judge(layout, similarity) if similarity else None
        self.whole = indices(whole)
        """The runs whose steps are all there, so that a missing call was really not made."""
        self.calls: dict[tuple[CallKind, str], Steps] = defaultdict(Steps)
        self.requests: dict[str | None, Steps] = defaultdict(Steps)
        """Model requests by subagent, and under None those of the run's own agent."""
        for index in whole:
            run = layout.runs[index]
            for step in run.steps:
                if step.kind == "llm":
                    found = self.requests[None if step.agent == run.agent else step.agent]
                elif step.kind == "other":
                    continue
                else:
                    found = self.calls["subagent" if step.kind == "agent" else "tool", step.name or step.kind]
                found.runs.append(index)
                found.steps.append(step)
                if step.skill:
                    self.calls["skill", step.skill].runs.append(index)
                    self.calls["skill", step.skill].steps.append(step)
        self.calls, self.requests = dict(sorted(self.calls.items())), dict(self.requests)

    def tools(self) -> list[tuple[str, Steps]]:
        """Tools and retrievers."""
        return [(name, calls) for (kind, name), calls in self.calls.items() if kind == "tool"]
