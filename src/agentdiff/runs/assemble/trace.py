"""From the rows of one trace to what it holds of each run."""

from collections.abc import Iterable

from msgspec.structs import replace

from agentdiff.model.run import MISSING_PARENT, UNPLACED_USAGE, Run
from agentdiff.runs.assemble.calls import with_calls
from agentdiff.runs.assemble.cases import Case, cases_of
from agentdiff.runs.assemble.description import RunTags, Source, source_of, tags_in
from agentdiff.runs.assemble.drafts import DraftStep, Walk, walk
from agentdiff.runs.assemble.layers import without_layers
from agentdiff.runs.assemble.rows import Duplicate, Fragment, Options, Row
from agentdiff.runs.assemble.steps import steps_of
from agentdiff.runs.assemble.subagents import with_undeclared_subagents
from agentdiff.runs.assemble.tree import TreeSpan, descendants, forests
from agentdiff_collector.normalize import Facts


def assemble_trace(rows: Iterable[Row], options: Options) -> list[Fragment]:
    """`rows` are those of one trace id, each once and in any order, or log records that have none."""
    rows = list(rows)
    for row in rows:
        if row.facts.kind or row.facts.outcome:
            break
    else:
        return []
    fragments = []
    for group in [rows] if rows[0].trace_id else _by_tags(rows, options):
        for tops in forests(group):
            cases = cases_of(tops, options)
            if len(cases) == 1:
                _adopt_stray_outcomes(cases[0], tops)
            for case in cases:
                if fragment := _fragment(case, options):
                    fragments.append(fragment)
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
    own, logs = [], []
    for node in nodes:
        own.append(node.row)
        if node.logs:
            logs += node.logs
    own += logs
    record_ids, outcomes = set(), []
    for row in own:
        record_ids.add(row.record_id)
        if row.facts.outcome is not None:
            outcomes.append((row.end_ns or row.start_ns, row.facts.outcome))
    source = source_of(walked.nodes)
    if not source.is_run and not outcomes:
        return None
    drafts = with_undeclared_subagents(with_calls(without_layers(walked.drafts)))
    steps, drafts = steps_of(drafts)

    is_harness_case = own[0].facts.case == "harness"
    tags = tags_in([node.row for node in case.around] + own if case.around else own)
    task = tags_in(own).task if is_harness_case and case.around else tags.task
    run_id = _run_id(case, walked.agent, tags, options)
    spans = [node for node in case.tops if not node.row.is_log]
    duplicate = _may_duplicate(walked, spans)
    trace_id = own[0].trace_id
    start, end = _extent(case, walked, len(walked.nodes) < len(nodes))
    run = Run(
        task=tags.attributes.get(options.task_by or "") or task or "",
        steps=steps,
        run_id=run_id or trace_id or "logs",
        ref=tags.ref,
        repeat=tags.repeat,
        agent=walked.agent or next((node.facts.name for node in walked.invocations if node.facts.name), None),
        service=source.service,
        prompt=_prompt(walked, drafts),
        output=_answer(walked, drafts),
        start_ns=start or None,
        duration_ms=(end - start) / 1e6 if start and end >= start else None,
        instrumentation=source.scopes,
        trace_ids=(trace_id,) if trace_id else (),
        root_span_id=spans[0].row.span_id if spans else None,
        peer_rules=False,
    )
    failure, gaps = _failure(case, walked), _gaps(case, walked, source, spans)
    # Few runs have these, and Python passes more than 15 keywords at three times the cost.
    if failure or gaps or source.fingerprint_key is not None or tags.workspace or tags.attributes:
        run = replace(
            run,
            error=failure.error if failure else None,
            status_code=(failure.status_code or _last_status(drafts)) if failure else None,
            incomplete=gaps,
            fingerprint_key=source.fingerprint_key,
            workspace=tags.workspace,
            attributes=tags.attributes,
        )
    return Fragment(
        run=run,
        record_ids=sorted(record_ids),
        named=run_id is not None and not is_harness_case,
        is_run=source.is_run,
        may_duplicate=duplicate,
        results=drafts[0].facts.results if duplicate == "request" else (),
        call_ids=[draft.facts.call_id for draft in drafts],
        outcomes=outcomes,
    )


def _run_id(case: Case, agent: str | None, tags: RunTags, options: Options) -> str | None:
    if options.run_by == "trace":
        return None
    tagged = tags.attributes.get(options.run_by or "") or tags.run_id
    if tagged or not tags.has_conversation:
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
    start, end, has_ended = nodes[0].row.start_ns, 0, False
    for node in nodes:
        row = node.row
        start, end = min(start, row.start_ns), max(end, row.end_ns or row.start_ns)
        has_ended = has_ended or row.is_log or row.end_ns != 0
    for draft in walked.drafts:
        if draft.from_log:
            start = min(start, draft.start_ns)
    return start, end if has_ended else 0


def _prompt(walked: Walk, drafts: list[DraftStep]) -> str | None:
    """The agent's own input is preferred to the model's, which changes with the template around it."""
    sent = None
    for draft in drafts:
        if draft.kind == "llm" and draft.facts.prompt and draft.enclosing_call is None:
            sent = draft.facts.prompt
            break
    for node in walked.invocations:
        given = node.facts.prompt
        if given and (sent is None or given in sent or node.facts.dialect == "genai"):
            return given
    return sent


def _answer(walked: Walk, drafts: list[DraftStep]) -> str | None:
    final, latest = None, -1
    for node in walked.invocations:
        if node.facts.output and (end := node.row.end_ns or node.row.start_ns) > latest:
            final, latest = node.facts, end
    if final and final.dialect == "genai":
        return final.output
    for last in reversed(drafts):
        if last.kind == "llm" and not last.enclosing_call:
            if last.facts.output and not last.facts.calls:
                return last.facts.output
            break
    return final.output if final else None


def _failure(case: Case, walked: Walk) -> Facts | None:
    """The last invocation or the last top span, if it failed. An earlier failure was recovered from."""
    for node in walked.invocations + case.tops:
        if node.facts.error:
            break
    else:
        return None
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


def _gaps(case: Case, walked: Walk, source: Source, spans: list[TreeSpan]) -> tuple[str, ...]:
    """`spans` are the case's top spans."""
    gaps = set(source.gaps)
    for node in source.with_unplaced_usage:
        if not _repeats_a_request(node, walked):
            gaps.add(UNPLACED_USAGE)
            break
    if case.has_lost_span:
        gaps.add(MISSING_PARENT)
    # One top span with an absent parent is usual: the parent is in a browser, or in an untraced service.
    # But what makes a model request or calls a tool is the agent, so that parent should have come.
    for node in () if case.around else spans:
        if node.row.parent_span_id and (len(spans) > 1 or node.facts.kind in ("llm", "tool", "retrieval")):
            gaps.add(MISSING_PARENT)
    return tuple(sorted(gaps)) if gaps else ()


def _repeats_a_request(node: TreeSpan, walked: Walk) -> bool:
    """A span around requests, or inside one, only repeats their usage."""
    start, end = node.row.start_ns, node.row.end_ns
    requests = (draft for draft in walked.drafts if draft.kind == "llm")
    return any(draft.start_ns <= end and start <= (draft.end_ns or draft.start_ns) for draft in requests)


def _may_duplicate(walked: Walk, spans: list[TreeSpan]) -> Duplicate | None:
    if not spans:
        return "logs"
    kind = spans[0].row.facts.kind if len(walked.drafts) == 1 else None
    return "request" if kind == "llm" else "call" if kind == "tool" else None
