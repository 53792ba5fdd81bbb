"""The path that a run took: its tools and subagents, in order."""

from agentdiff.model.run import Run, Step
from agentdiff.model.tree import tree_of, walk


def path_of(run: Run) -> tuple[str, ...]:
    """Parallel steps have no order, so they are sorted by name, each with the steps that ran inside it."""
    steps = run.steps
    if any(step.parallel is not None for step in steps):
        steps = [node.step for node in walk(tree_of(run))]
    return tuple([step.name for step in steps if step.kind != "llm" and not _repeats_its_tool(step, run)])


def _repeats_its_tool(step: Step, run: Run) -> bool:
    """Whether a subagent ran inside a tool call of its own name. The two are one step of a path."""
    caller = run.steps[step.parent] if step.kind == "agent" and step.parent is not None else None
    return caller is not None and (caller.kind, caller.name) == ("tool", step.name)
