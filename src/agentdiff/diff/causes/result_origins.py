"""Which tools answered the same call differently, before a cause's fork."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from agentdiff.diff.causes.behaviours import Behaviour
from agentdiff.diff.causes.examples import Example
from agentdiff.diff.findings.wording import values_apart
from agentdiff.diff.line_diff import line_diff, swap
from agentdiff.diff.report import DiffLine, Origin

_MOST_TOOLS = 5


def origins_in_results(lead: Behaviour, given: Sequence[Behaviour], example: Example) -> Iterator[Origin]:
    """One for each tool that answers the same call differently. That is no fault of the model's."""
    by_tool: dict[str | None, list[Behaviour]] = defaultdict(list)
    for behaviour in (*given, lead):
        if behaviour.role == "result" or (behaviour.variable.kind == "error" and behaviour.way == "gained"):
            by_tool[behaviour.variable.tool].append(behaviour)
    for tool, own in list(by_tool.items())[:_MOST_TOOLS]:
        differing = {
            each.variable.subject: lines for each in own if tool and (lines := _result_lines(each, example))
        }
        if differing:
            yield Origin(
                kind="tool_result",
                subject=next(iter(differing)),
                summary=f"{tool} answered the same call differently",
                lines=tuple(line for lines in differing.values() for line in lines),
            )


def _result_lines(behaviour: Behaviour, example: Example) -> list[DiffLine]:
    before, after = example.place(behaviour)
    if after is None:
        return []
    if behaviour.variable.aspect == "errors":
        before = example.same_call(after)
    if before is None:
        return []
    if behaviour.variable.aspect == "errors" or not behaviour.variable.path:
        steps = (run.steps[at] for run, at in zip(example.runs, (before, after), strict=True))
        return line_diff(*(step.output or step.error or "" for step in steps))
    old, new = example.values(behaviour)
    was, now = (f"{behaviour.variable.path}: {text}" for text in values_apart(old, new))
    return list(swap(was if old else None, now if new else None)) if old != new else []
