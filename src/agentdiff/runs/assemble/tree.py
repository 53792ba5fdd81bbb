"""The rows of a trace as a forest, with each log record on its span."""

from bisect import bisect_right
from collections.abc import Iterable
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import replace

from agentdiff.runs.assemble.merging import merged
from agentdiff.runs.assemble.rows import Row
from agentdiff_collector.normalize import Facts

_CONCURRENT_COPIES = 64
_ORDER = attrgetter("start_ns", "end_ns", "record_id")


class TreeSpan(Struct, eq=False, gc=False):
    """A span with its children and its log records."""

    row: Row
    facts: Facts
    """The row's facts, with what its log records add."""
    children: list["TreeSpan"] = []
    logs: list[Row] = []


def forests(rows: Iterable[Row]) -> list[list[TreeSpan]]:
    """The top spans of each execution under this trace id.

    There is one execution, unless a seeded random generator gave several the same ids.
    """
    ordered = sorted(rows, key=_ORDER)
    nodes = []
    copies: dict[str | None, list[TreeSpan]] = {}
    for row in ordered:
        if not row.is_log:
            node = TreeSpan(row, row.facts, [], [])
            nodes.append(node)
            if row.span_id in copies:
                copies[row.span_id].append(node)
            else:
                copies[row.span_id] = [node]
    seeded = len(copies) < len(nodes)

    tops = []
    may_loop = False
    for node in nodes:
        row = node.row
        if parents := copies.get(row.parent_span_id or ""):
            parent = _nearest(row, parents) if seeded else parents[0]
            parent.children.append(node)
            may_loop = may_loop or parent.row.start_ns >= row.start_ns
        else:
            tops.append(node)
    if may_loop:
        tops += _cut_cycles(nodes, tops)
    if len(nodes) < len(ordered):
        tops += _attach_logs([row for row in ordered if row.is_log], copies)
    if len(tops) == 1:
        return [tops]
    tops.sort(key=lambda node: _ORDER(node.row))
    return _executions(tops) if seeded else [tops]


def descendants(tops: list[TreeSpan]) -> list[TreeSpan]:
    """`tops` and all under them, the outermost first."""
    nodes = list(tops)
    for node in nodes:
        if node.children:
            nodes += node.children
    return nodes


def _nearest(row: Row, copies: list[TreeSpan]) -> TreeSpan:
    """Of spans with one id, that of the same execution as `row`: it has the same tags, and was running."""
    if len(copies) == 1:
        return copies[0]
    at = bisect_right(copies, row.start_ns, key=lambda node: node.row.start_ns)

    def distance(node: TreeSpan) -> tuple[bool, int, bool, int]:
        other = node.row
        outside = max(other.start_ns - row.start_ns, row.start_ns - other.end_ns, 0)
        taken = any(child.row.span_id == row.span_id for child in node.children)
        return _tags_differ(row, other), outside, taken, other.start_ns

    return min(copies[max(0, at - _CONCURRENT_COPIES) : at + _CONCURRENT_COPIES], key=distance)


def _tags_differ(a: Row, b: Row) -> bool:
    tags = ((row.ref, row.facts.run_id, row.facts.repeat, row.facts.task) for row in (a, b))
    return any(x and y and x != y for x, y in zip(*tags, strict=True))


def _cut_cycles(nodes: list[TreeSpan], tops: list[TreeSpan]) -> list[TreeSpan]:
    """Make a top of the earliest span in each ring of spans that are each other's parents."""
    if len(below := descendants(tops)) == len(nodes):
        return []
    reached = set(below)
    parents = {child: node for node in nodes for child in node.children}
    found = []
    for node in nodes:
        if node not in reached:
            parents[node].children.remove(node)
            found.append(node)
            reached.update(descendants([node]))
    return found


def _attach_logs(logs: list[Row], copies: dict[str | None, list[TreeSpan]]) -> list[TreeSpan]:
    """Give each log record to its span, and return the nodes that have no span to go under."""
    loose: list[TreeSpan] = []
    described: dict[TreeSpan, None] = {}
    invoked: dict[TreeSpan | None, TreeSpan] = {}
    for row in logs:
        kind = row.facts.kind
        if kind == "message" and row.span_id and row.span_id not in copies:
            stand_in = replace(row.facts, kind="llm", gaps=("a request's span is missing",))
            copies[row.span_id] = [TreeSpan(replace(row, is_log=False), stand_in)]
            loose += copies[row.span_id]
            described[loose[-1]] = None
            continue
        span = _nearest(row, copies[row.span_id]) if row.span_id in copies else None
        if span and (kind in (None, "message") or _describes(row, span)):
            span.logs.append(row)
            if kind is not None:
                described[span] = None
        elif kind == "agent":
            # Where there are only log records, those that follow an invocation's are its children.
            invoked[span] = TreeSpan(row, row.facts)
            (span.children if span else loose).append(invoked[span])
        else:
            parent = invoked.get(span, span)
            (parent.children if parent else loose).append(TreeSpan(row, row.facts))
    for node in described:
        node.facts = _with_logs(node.facts, node.logs)
    return loose


def _describes(log: Row, span: TreeSpan) -> bool:
    """Whether a log record is about the very span that it points at, and not about something inside it."""
    ours, theirs = log.facts, span.facts
    if ours.kind == "tool":
        return theirs.kind == "tool" and ours.call_id == theirs.call_id and not theirs.relayed
    return ours.kind == theirs.kind


def _with_logs(facts: Facts, logs: list[Row]) -> Facts:
    reported = Facts()
    answered = False
    for row in logs:
        message = row.facts
        if message.kind != "message":
            facts = merged(facts, message) if message.kind else facts
        elif message.role is None:
            reported = merged(reported, message)
        else:
            reported.history = (reported.history or 0) + 1
            reported.system_prompt = reported.system_prompt or message.system_prompt
            reported.results += message.results
            if message.role == "assistant":
                answered = True
            elif message.prompt and (answered or reported.prompt is None):
                answered, reported.prompt = False, message.prompt
    # The whole history is logged each time, and of results with one id the last is the new one.
    reported.results = tuple({result.id: result for result in reported.results}.values())
    return merged(facts, reported)


def _executions(tops: list[TreeSpan]) -> list[list[TreeSpan]]:
    copies: dict[str | None, list[TreeSpan]] = {}
    for node in tops:
        if not node.row.is_log:
            copies.setdefault(node.row.span_id, []).append(node)
    anchors = max(copies.values(), key=len)
    groups: dict[TreeSpan, list[TreeSpan]] = {anchor: [] for anchor in anchors}
    for node in tops:
        groups[node if node in groups else _nearest(node.row, anchors)].append(node)
    return list(groups.values())
