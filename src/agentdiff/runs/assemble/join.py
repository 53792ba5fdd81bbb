"""From the fragments of many traces to whole runs."""

from collections.abc import Iterable
from functools import lru_cache
from hashlib import blake2b

from msgspec.structs import replace

from agentdiff.model.run import HIDDEN_CALLS, Run, Step, TaskSource
from agentdiff.model.totals import with_totals
from agentdiff.runs.assemble.bare_requests import with_bare_requests_joined
from agentdiff.runs.assemble.duplicates import without_duplicates
from agentdiff.runs.assemble.outcomes import outcomes_by_run, with_outcome
from agentdiff.runs.assemble.rows import Assembled, Fragment, Options
from agentdiff.runs.assemble.turns import end_to_end
from agentdiff_collector.masks import masked
from agentdiff_collector.normalize import Outcome


def join_fragments(fragments: Iterable[Fragment], options: Options) -> list[Assembled]:
    """The runs, in the order that they began."""
    ordered = sorted(fragments, key=_order)
    if (distinct := without_duplicates(ordered)) is not ordered:
        ordered = sorted(distinct, key=_order)
    groups = _grouped(with_bare_requests_joined([fragment for fragment in ordered if fragment.is_run]))
    outcomes = outcomes_by_run(groups, [fragment for fragment in ordered if not fragment.is_run])
    seen: dict[tuple[str | None, ...], int] = {}
    assembled = []
    for group, reported in zip(groups, outcomes, strict=True):
        run = end_to_end(group)
        # The same ids come again when a seeded agent is run again, or a harness repeats a case.
        identity = (run.ref, run.repeat, run.run_id, run.task if group[0].named else run.root_span_id)
        seen[identity] = times = seen.get(identity, 0) + 1
        key = blake2b(repr((identity, times)).encode(), digest_size=8).hexdigest()
        record_ids: list[int] = []
        for fragment in group:
            record_ids += fragment.record_ids
        assembled.append(Assembled(_finished(run, key, reported, options), record_ids))
    return assembled


def _order(fragment: Fragment) -> tuple[int, str, int]:
    return fragment.run.start_ns or 0, fragment.run.run_id, fragment.record_ids[0]


def _grouped(fragments: list[Fragment]) -> list[list[Fragment]]:
    groups: list[list[Fragment]] = []
    by_task: dict[tuple[str | None, ...], dict[str, list[Fragment]]] = {}
    for fragment in fragments:
        if not fragment.named:
            groups.append([fragment])
            continue
        run = fragment.run
        tasks = by_task.setdefault((run.ref, run.repeat, run.run_id), {})
        if run.task and "" in tasks:
            tasks[run.task] = tasks.pop("")
        # A turn with no task of its own goes on with the latest.
        task = run.task or next(reversed(tasks), "")
        if task not in tasks:
            groups.append([])
        tasks[task] = tasks.pop(task, groups[-1])
        tasks[task].append(fragment)
    return groups


def _finished(run: Run, key: str, reported: list[tuple[int, Outcome]], options: Options) -> Run:
    tagged = run.task
    if reported:
        run = with_outcome(run, reported)
        if renamed := [(time, outcome.task) for time, outcome in reported if outcome.task]:
            tagged = tagged if options.task_by in run.attributes else max(renamed)[1]
    task, source = _task(run, tagged, options)
    return replace(
        with_totals(run),
        key=key,
        task=task,
        task_source=source,
        incomplete=tuple(sorted({*run.incomplete, HIDDEN_CALLS})) if _hides_calls(run) else run.incomplete,
    )


def _hides_calls(run: Run) -> bool:
    """Whether a request stopped in order to call tools, and no call follows it."""
    asking: dict[int | None, Step] = {}
    for step in run.steps:
        if asking and asking.pop(step.parent, None) is not None and step.kind == "llm":
            return True
        if step.finish_reason == "tool_calls" and step.parallel is None and not step.is_error:
            asking[step.parent] = step
    if not asking:
        return False
    # A last call may only hand over a structured answer, which is how Pydantic AI ends most runs.
    answers_by_call = any(scope.startswith("pydantic-ai") for scope in run.instrumentation)
    return not answers_by_call and not run.tool_calls and run.error is None


def _task(run: Run, tagged: str, options: Options) -> tuple[str, TaskSource]:
    if tagged and options.task_by not in ("prompt", "agent"):
        return tagged, "tag"
    if run.prompt and options.task_by != "agent":
        return _task_of_prompt(run.prompt), "prompt"
    return run.agent or run.service or "agent", "agent"


@lru_cache(maxsize=1024)
def _task_of_prompt(prompt: str) -> str:
    return " ".join(masked(prompt).split())
