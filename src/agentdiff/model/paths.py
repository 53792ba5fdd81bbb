"""The path that a run took: its tools and subagents, in order."""

from collections import defaultdict
from itertools import groupby

from agentdiff.model.run import Run, Step
from agentdiff.model.values import canonical


def path_of(run: Run) -> tuple[str, ...]:
    """Parallel steps have no order, so they are sorted by name, each with the steps that ran inside it."""
    steps, order = run.steps, []
    if any(step.parallel is not None for step in steps):
        inside: dict[int | None, list[int]] = defaultdict(list)
        for index, step in enumerate(steps):
            inside[step.parent].append(index)
        pending = _ordered(run, inside[None])[::-1]
        while pending:
            order.append(pending.pop())
            if order[-1] in inside:
                pending += reversed(_ordered(run, inside[order[-1]]))
        steps = list(map(steps.__getitem__, order))
    return tuple([step.name for step in steps if step.kind != "llm" and not _repeats_its_tool(step, run)])


def _ordered(run: Run, siblings: list[int]) -> list[int]:
    def rank(at: int) -> tuple[str, str, bytes]:
        return run.steps[at].kind, run.steps[at].name, canonical(run.steps[at].arguments)

    batches = groupby(siblings, lambda at: run.steps[at].parallel)
    return [at for group, batch in batches for at in sorted(batch, key=None if group is None else rank)]


def _repeats_its_tool(step: Step, run: Run) -> bool:
    """Whether a subagent ran inside a tool call of its own name. The two are one step of a path."""
    caller = run.steps[step.parent] if step.kind == "agent" and step.parent is not None else None
    return caller is not None and (caller.kind, caller.name) == ("tool", step.name)
