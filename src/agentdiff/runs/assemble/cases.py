"""Splitting a trace that holds several runs, as an eval harness's does."""

from collections.abc import Callable

from msgspec import Struct

from agentdiff.runs.assemble.rows import Options
from agentdiff.runs.assemble.tree import TreeSpan, descendants

Tag = Callable[[TreeSpan], str | None]


class Case(Struct, gc=False):
    """The spans of one run in one trace."""

    tops: list[TreeSpan]
    around: tuple[TreeSpan, ...] = ()
    """The spans that enclose it, outermost first. It inherits their tags."""
    has_lost_span: bool = False
    """Spans whose parent never arrived ran while it did, so they may be its own."""


class _Tagged(Struct, gc=False):
    node: TreeSpan
    value: str
    around: tuple[TreeSpan, ...]


def cases_of(tops: list[TreeSpan], options: Options) -> list[Case]:
    cases = [Case(tops)]
    for tag in _splitting_tags(tops, options):
        cases = [part for case in cases for part in _split(case, tag)]
    return cases if len(tops) == 1 else _with_orphans(cases, tops)


def _splitting_tags(tops: list[TreeSpan], options: Options) -> list[Tag]:
    """A tag splits nothing if the root has it, if no span does, or if all inherit the same one."""
    first, run_by = tops[0].facts, options.run_by
    is_marked = has_harness = tasks_differ = ids_differ = False
    for node in descendants(tops):
        facts = node.facts
        if facts.case:
            is_marked, has_harness = True, has_harness or facts.case == "harness"
        if facts.task != first.task:
            tasks_differ = True
        if facts.run_id != first.run_id:
            ids_differ = True
    tags: list[Tag] = [_harness_task] if has_harness else []
    if (tasks_differ or is_marked) and (has_harness or len(tops) > 1 or first.task is None):
        tags.append(_task)
    if run_by:
        tags.append(lambda node: node.row.attributes.get(run_by))
    elif ids_differ or (is_marked and first.run_id is not None):
        tags.append(_run_id)
    return tags


def _with_orphans(cases: list[Case], tops: list[TreeSpan]) -> list[Case]:
    """Place the steps that a lost span has cut off from their case, by the time at which they ran."""
    placed = {node for case in cases for node in (*case.around, *case.tops)}
    # What ran beside a case, under the same parent, is the harness's own work.
    parents = {node.row.parent_span_id for node in placed if node.facts.case} - {None}
    homeless: dict[str | None, Case] = {}
    for top in tops:
        if top in placed or top.row.parent_span_id in parents or not _holds_steps(top):
            continue
        start = top.row.start_ns
        running = [case for case in cases if any(n.row.start_ns <= start <= n.row.end_ns for n in case.tops)]
        if not running and len(cases) == 1 and not cases[0].around:
            running = cases
        for case in running:
            case.has_lost_span = case.has_lost_span or not top.row.is_log
        if len(running) == 1:
            running[0].tops.append(top)
        elif not running and not top.row.is_log:
            homeless.setdefault(top.row.parent_span_id, Case([], has_lost_span=True)).tops.append(top)
    return cases + list(homeless.values())


def _holds_steps(top: TreeSpan) -> bool:
    return not top.facts.is_evaluator and any(node.facts.kind for node in descendants([top]))


def _harness_task(node: TreeSpan) -> str | None:
    # These are cases even inside a tagged span, such as that of the test which started the harness.
    return node.facts.task if node.facts.case == "harness" else None


def _task(node: TreeSpan) -> str | None:
    return node.facts.task


def _run_id(node: TreeSpan) -> str | None:
    return node.facts.run_id


def _split(case: Case, tag: Tag) -> list[Case]:
    found = _outermost(case, tag)
    if not found or (len({each.value for each in found}) == 1 and not all(map(_stands_alone, found))):
        return [case]
    parts: dict[object, Case] = {}
    for each in found:
        key = each.node if _stands_alone(each) else each.value
        parts.setdefault(key, Case([], each.around)).tops.append(each.node)
    return list(parts.values())


def _outermost(case: Case, tag: Tag) -> list[_Tagged]:
    found = []
    stack = [(node, case.around) for node in reversed(case.tops)]
    while stack:
        node, around = stack.pop()
        if node.facts.is_evaluator:
            continue
        if (value := tag(node)) is not None:
            found.append(_Tagged(node, value, around))
        elif node.children and node.facts.kind not in ("tool", "llm"):
            around = (*around, node)
            stack += [(child, around) for child in reversed(node.children)]
    return found


def _stands_alone(tagged: _Tagged) -> bool:
    """Whether a tagged span is a whole case, and not one of the many that a tag was copied to."""
    node = tagged.node
    if node.facts.case == "harness":
        return True
    if node.facts.case is None or node.facts.kind in ("tool", "llm", "retrieval") or node.row.is_log:
        return False
    if any(outer.facts.kind == "agent" for outer in tagged.around):
        return False
    return bool(tagged.around) or not any(child.facts.case for child in node.children)
