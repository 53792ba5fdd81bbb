"""One run as a tree for the terminal: its steps, or the spans behind them."""

import json
from collections.abc import Sequence

from rich.text import Text
from rich.tree import Tree

from agentdiff.model import numbers
from agentdiff.model.run import Run, Step
from agentdiff.model.text import one_line, printable
from agentdiff_collector.records import STATUS_ERROR, Record, Span

_VALUE_WIDTH = 100
_KINDS = {
    "llm": ("model", "cyan"),
    "tool": ("tool", "yellow"),
    "agent": ("subagent", "magenta"),
    "retrieval": ("retrieval", "blue"),
    "other": ("step", "dim"),
}


def step_tree(run: Run, *, full: bool) -> Tree:
    root = Tree(_heading(run), guide_style="dim")
    if run.prompt is not None:
        root.add(Text.assemble(("prompt ", "green"), _value(run.prompt, full)))
    several_turns = any(step.turn for step in run.steps)
    turns: dict[int, Tree] = {}
    nodes: list[Tree] = []
    for step in run.steps:
        if several_turns and step.turn not in turns:
            turns[step.turn] = root.add(Text(f"turn {step.turn}", style="bold"))
        parent = turns.get(step.turn, root) if step.parent is None else nodes[step.parent]
        nodes.append(parent.add(_step(step, full)))
    if run.output is not None:
        root.add(Text.assemble(("answer ", "green"), _value(run.output, full)))
    return root


def span_tree(run: Run, records: Sequence[Record]) -> Tree:
    """`records` are in order of time. One whose parent never came hangs from the top."""
    root = Tree(_heading(run), guide_style="dim")
    nodes = [Tree(_record(record)) for record in records]
    spans = {(r.trace_id, r.span_id): index for index, r in enumerate(records) if isinstance(r, Span)}
    parents: dict[int, int] = {}
    for index, record in enumerate(records):
        above = record.parent_span_id if isinstance(record, Span) else record.span_id
        parent = ancestor = spans.get((record.trace_id or "", above or ""))
        while ancestor is not None and ancestor != index:
            ancestor = parents.get(ancestor)
        # Spans that claim to be each other's parent would otherwise vanish from the tree.
        if parent is None or ancestor == index:
            root.children.append(nodes[index])
        else:
            parents[index] = parent
            nodes[parent].children.append(nodes[index])
    return root


def _heading(run: Run) -> Text:
    outcome = {True: ("passed", "green"), False: ("failed", "red"), None: ("no outcome", "dim")}[run.passed]
    heading = Text.assemble((one_line(run.task, _VALUE_WIDTH), "bold"), "  ", outcome)
    names = {"run": run.key, "ref": run.ref, "agent": run.agent}
    heading.append(
        "\n" + " · ".join(f"{word} {one_line(name)}" for word, name in names.items() if name), "dim"
    )
    cost = "cost unavailable" if run.cost_usd is None else numbers.dollars(run.cost_usd)
    heading.append(f"\n{_tokens(run)} · {cost} · {numbers.duration(run.duration_ms)}", "dim")
    for scorer, score in run.scores.items():
        heading.append(f"\nscore {one_line(scorer)}: {score:g}")
    if run.error:
        heading.append(f"\nerror: {one_line(run.error, _VALUE_WIDTH)}", "red")
    if run.incomplete:
        heading.append(f"\nincomplete: {', '.join(run.incomplete)}", "yellow")
    return heading


def _step(step: Step, full: bool) -> Text:
    line = Text.assemble(_KINDS[step.kind], " ", (one_line(step.name), "bold"))
    if step.arguments is not None:
        line.append(" " + _value(json.dumps(step.arguments, ensure_ascii=False), full))
    details = [
        step.skill and f"skill {one_line(step.skill)}",
        step.parallel is not None and "in parallel",
        step.kind == "llm" and _tokens(step),
        step.duration_ms is not None and numbers.duration(step.duration_ms),
    ]
    line.append("  " + " · ".join(detail for detail in details if detail), "dim")
    if step.is_error:
        line.append(f"\nerror: {_value(step.error or step.output or 'no message', full)}", "red")
    elif step.output and (full or step.kind != "llm"):
        line.append(f"\n→ {_value(step.output, full)}", "dim")
    return line


def _record(record: Record) -> Text:
    if not isinstance(record, Span):
        return Text(f"log {one_line(record.event_name)}", "dim")
    line = Text.assemble(
        one_line(record.name), (f"  {record.span_id} · {numbers.duration(record.duration_ms)}", "dim")
    )
    if record.status_code == STATUS_ERROR:
        line.append(f"  error {one_line(record.status_message, _VALUE_WIDTH)}", "red")
    return line


def _tokens(counted: Run | Step) -> str:
    if counted.input_tokens is None and counted.output_tokens is None:
        return "tokens unavailable"
    cached = f" ({numbers.count(counted.cache_read_tokens)} cached)" if counted.cache_read_tokens else ""
    return (
        f"{numbers.count(counted.input_tokens)} tokens in{cached}, {numbers.count(counted.output_tokens)} out"
    )


def _value(text: str, full: bool) -> str:
    return printable(text) if full else one_line(text, _VALUE_WIDTH)
