"""From the rows of one trace to what it holds of each run."""

from collections.abc import Iterable

from agentdiff.model.run import MISSING_PARENT, UNPLACED_USAGE, Run
from agentdiff.runs.assemble.calls import with_calls
from agentdiff.runs.assemble.cases import Case, cases_of
from agentdiff.runs.assemble.drafts import DraftStep, Walk, walk
from agentdiff.runs.assemble.layers import without_layers
from agentdiff.runs.assemble.rows import Duplicate, Fragment, Options, Row
from agentdiff.runs.assemble.steps import steps_of
from agentdiff.runs.assemble.subagents import with_undeclared_subagents
from agentdiff.runs.assemble.tree import TreeSpan, descendants, forests
from agentdiff_collector.normalize import Facts

RUN_KINDS = ("llm", "tool", "agent", "workflow")
"""Any one of these makes a run."""


def assemble_trace(rows: Iterable[Row], options: Options) -> list[Fragment]:
    """`rows` are those of one trace id, each once and in any order, or log records that have none."""
    rows = list(rows)
    if not any(row.facts.kind or row.facts.outcome for row in rows):
        return []
    groups = [rows] if rows[0].trace_id else _by_tags(rows, options)
    fragments = []
    for tops in (tops for group in groups for tops in forests(group)):
        cases = cases_of(tops, options)
        if len(cases) == 1:
            _adopt_stray_outcomes(cases[0], tops)
        fragments += [fragment for case in cases if (fragment := _fragment(case, options))]
    return fragments


def _by_tags(logs: list[Row], options: Options) -> list[list[Row]]:
    groups: dict[object, list[Row]] = {}
    for row in logs:
        facts = row.facts
        run_id = row.attributes.get(options.run_by or "") or facts.run_id or facts.conversation
        groups.setdefault((row.ref, facts.repeat, facts.task, run_id), []).append(row)
    return list(groups.values())


def _adopt_stray_outcomes(case: Case, tops: list[TreeSpan]) -> None:
    """In a trace with one run, an outcome is that run's wherever it points."""
    if case.tops != tops:
        inside = set(descendants(case.tops))
        for node in descendants(tops):
            if node not in inside:
                case.tops[0].logs += [row for row in (node.row, *node.logs) if row.facts.outcome]


def _fragment(case: Case, options: Options) -> Fragment | None:
    walked = walk(case.tops)
    nodes = descendants(case.tops)
    own = [node.row for node in nodes] + [log for node in nodes for log in node.logs]
    outcomes = [(row.end_ns or row.start_ns, row.facts.outcome) for row in own if row.facts.outcome]
    is_run = any(node.facts.kind in RUN_KINDS for node in walked.nodes)
    if not is_run and not outcomes:
        return None
    drafts = with_undeclared_subagents(with_calls(without_layers(walked.drafts)))
    steps, drafts = steps_of(drafts)

    around = [node.row for node in case.around]
    rows = around + own
    attributes: dict[str, str] = {}
    for row in reversed(rows):
        if row.attributes:
            attributes |= row.attributes
    run_id = _run_id(case, walked.agent, rows, attributes, options)
    spans = [node.row for node in case.tops if not node.row.is_log]
    duplicate = _may_duplicate(walked, spans)
    trace_id = own[0].trace_id
    start, end = _extent(case, walked, len(walked.nodes) < len(nodes))
    failure = _failure(case, walked)
    run = Run(
        task=attributes.get(options.task_by or "") or _task(around, own) or "",
        steps=steps,
        run_id=run_id or trace_id or "logs",
        ref=next((row.ref for row in rows if row.ref), None),
        repeat=next((row.facts.repeat for row in rows if row.facts.repeat), None),
        agent=walked.agent or next((node.facts.name for node in walked.invocations if node.facts.name), None),
        service=next((node.facts.service for node in walked.nodes if node.facts.kind), None),
        prompt=_prompt(walked, drafts),
        output=_answer(walked, drafts),
        error=failure.error if failure else None,
        status_code=(failure.status_code or _last_status(drafts)) if failure else None,
        start_ns=start or None,
        duration_ms=(end - start) / 1e6 if start and end >= start else None,
        incomplete=_gaps(case, walked),
        instrumentation=tuple(sorted({node.facts.scope for node in walked.nodes if node.facts.scope})),
        fingerprint_key=next((node.facts.fingerprint_key for node in walked.nodes if node.facts.kind), None),
        workspace=next((row.facts.workspace for row in rows if row.facts.workspace), None),
        attributes=attributes,
        trace_ids=(trace_id,) if trace_id else (),
        root_span_id=spans[0].span_id if spans else None,
        peer_rules=False,
    )
    return Fragment(
        run=run,
        record_ids=sorted({row.record_id for row in own}),
        named=run_id is not None and own[0].facts.case != "harness",
        is_run=is_run,
        may_duplicate=duplicate,
        results=drafts[0].facts.results if duplicate == "request" else (),
        call_ids=[draft.facts.call_id for draft in drafts],
        outcomes=outcomes,
    )


def _task(around: list[Row], own: list[Row]) -> str | None:
    rows = own if own[0].facts.case == "harness" else around + own
    return next((row.facts.task for row in rows if row.facts.task), None)


def _run_id(
    case: Case, agent: str | None, rows: list[Row], attributes: dict[str, str], options: Options
) -> str | None:
    if options.run_by == "trace":
        return None
    tagged = attributes.get(options.run_by or "") or next(
        (r.facts.run_id for r in rows if r.facts.run_id), None
    )
    if tagged or not any(row.facts.conversation for row in rows):
        return tagged
    # A subagent's conversation id is its own, and may be the same in every run.
    nodes = [TreeSpan(node.row, node.facts) for node in case.around] + case.tops
    for node in nodes:
        facts = node.facts
        if not facts.is_evaluator and (facts.kind != "agent" or facts.name in (None, agent)):
            if facts.conversation:
                return facts.conversation
            if facts.kind != "tool":
                nodes += node.children
    return None


def _extent(case: Case, walked: Walk, has_evaluators: bool) -> tuple[int, int]:
    """When the run began and ended. The time that its evaluators took is not its own."""
    inner = has_evaluators or case.tops[0].row.is_log
    nodes = [node for node in walked.nodes if node.facts.kind and not node.facts.case] if inner else []
    nodes = nodes or [node for node in case.tops if node.facts.kind or not node.row.is_log] or case.tops
    starts = [node.row.start_ns for node in nodes] + [
        draft.start_ns for draft in walked.drafts if draft.from_log
    ]
    if not any(node.row.end_ns or node.row.is_log for node in nodes):
        return min(starts), 0
    return min(starts), max(node.row.end_ns or node.row.start_ns for node in nodes)


def _prompt(walked: Walk, drafts: list[DraftStep]) -> str | None:
    """The agent's own input is preferred to the model's, which changes with the template around it."""
    requests = (draft for draft in drafts if draft.kind == "llm" and draft.enclosing_call is None)
    sent = next((draft.facts.prompt for draft in requests if draft.facts.prompt), None)
    for node in walked.invocations:
        given = node.facts.prompt
        if given and (sent is None or given in sent or node.facts.dialect == "genai"):
            return given
    return sent


def _answer(walked: Walk, drafts: list[DraftStep]) -> str | None:
    given = [node for node in walked.invocations if node.facts.output]
    final = max(given, key=lambda node: node.row.end_ns or node.row.start_ns) if given else None
    if final and final.facts.dialect == "genai":
        return final.facts.output
    last = next(
        (draft for draft in reversed(drafts) if draft.kind == "llm" and not draft.enclosing_call), None
    )
    if last and last.facts.output and not last.facts.calls:
        return last.facts.output
    return final.facts.output if final else None


def _failure(case: Case, walked: Walk) -> Facts | None:
    """The last invocation or the last top span, if it failed. An earlier failure was recovered from."""
    invoked = [node for node in walked.invocations if node.facts.kind != "chain"]
    for nodes in (invoked, [node for node in case.tops if not node.facts.is_evaluator]):
        if nodes:
            last = max(nodes, key=lambda node: node.row.end_ns).facts
            if last.error and last.kind != "tool":
                return last
    return None


def _last_status(drafts: list[DraftStep]) -> int | None:
    """A framework may wrap the provider's error in one of its own, but then the last request has it."""
    return drafts[-1].facts.status_code if drafts and drafts[-1].kind == "llm" else None


def _gaps(case: Case, walked: Walk) -> tuple[str, ...]:
    gaps = {gap for node in walked.nodes for gap in node.facts.gaps}
    if any(node.facts.has_unplaced_usage and not _repeats_a_request(node, walked) for node in walked.nodes):
        gaps.add(UNPLACED_USAGE)
    spans = [node for node in case.tops if not node.row.is_log]
    orphans = [node for node in spans if node.row.parent_span_id and not case.around]
    # One top span with an absent parent is usual: the parent is in a browser, or in an untraced service.
    # But what makes a model request or calls a tool is the agent, so that parent should have come.
    is_bare_step = any(node.facts.kind in ("llm", "tool", "retrieval") for node in orphans)
    if case.has_lost_span or is_bare_step or (orphans and len(spans) > 1):
        gaps.add(MISSING_PARENT)
    return tuple(sorted(gaps))


def _repeats_a_request(node: TreeSpan, walked: Walk) -> bool:
    """A span around requests, or inside one, only repeats their usage."""
    start, end = node.row.start_ns, node.row.end_ns
    requests = (draft for draft in walked.drafts if draft.kind == "llm")
    return any(draft.start_ns <= end and start <= (draft.end_ns or draft.start_ns) for draft in requests)


def _may_duplicate(walked: Walk, spans: list[Row]) -> Duplicate | None:
    if not spans:
        return "logs"
    kind = spans[0].facts.kind if len(walked.drafts) == 1 else None
    return "request" if kind == "llm" else "call" if kind == "tool" else None
