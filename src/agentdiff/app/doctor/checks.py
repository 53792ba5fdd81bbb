"""The checks: each is a function from the evidence to a problem, or to None."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from statistics import median

from agentdiff.app.doctor.cures import content_cure
from agentdiff.app.doctor.evidence import Evidence
from agentdiff.model.conventions import SCOPE
from agentdiff.model.numbers import some
from agentdiff.model.text import one_line

_REPEATS_TO_CONFIRM = 3
_NAMED = 3


@dataclass(frozen=True)
class Problem:
    kind: str
    summary: str
    cure: str


def _commonest(names: Iterable[str]) -> str:
    return some([one_line(name, 100) for name, _ in Counter(names).most_common()], _NAMED)


def _nothing_traced(evidence: Evidence) -> Problem | None:
    if evidence.runs or _senders(evidence.scopes):
        return None
    return Problem(
        "nothing_traced",
        "Only agentdiff's own spans arrived, such as those of its pytest plugin. The agent sent none.",
        "Add an instrumentor for the agent's framework or model client, or capture with --capture proxy.",
    )


def _senders(scopes: Counter[str]) -> Counter[str]:
    """The counts of all but our own scopes."""
    return Counter({scope: count for scope, count in scopes.items() if not scope.startswith(SCOPE)})


def _unknown_dialect(evidence: Evidence) -> Problem | None:
    unknown, sent = _senders(evidence.unknown_scopes), _senders(evidence.scopes)
    if unknown:
        summary = f"{unknown.total()} records from {_commonest(unknown)} are in an unknown dialect."
    elif sent and not evidence.runs:
        summary = (
            f"None of the {sent.total()} records, from {_commonest(sent)}, is a model "
            "request, a tool call or an agent, so there are no runs. They may be in an unknown dialect."
        )
    else:
        return None
    return Problem(
        "unknown_dialect",
        summary,
        "Add an instrumentor for the model's client, such as openinference-instrumentation-openai: a "
        "framework's own may miss the requests. Or set gen_ai.operation.name to chat, execute_tool or "
        "invoke_agent on your own spans. The records are kept whole meanwhile.",
    )


def _no_ref(evidence: Evidence) -> Problem | None:
    if not (count := sum(run.ref is None for run in evidence.runs)):
        return None
    return Problem(
        "no_ref",
        f"{count} of {len(evidence.runs)} runs have no ref, so no comparison includes them.",
        "Set OTEL_RESOURCE_ATTRIBUTES=agentdiff.ref=$(git rev-parse HEAD), or run the agent under "
        "`agentdiff exec`. For a file, use `agentdiff ingest --ref REF`.",
    )


def _no_task(evidence: Evidence) -> Problem | None:
    if not (nameless := [run for run in evidence.runs if run.task_source == "agent"]):
        return None
    return Problem(
        "no_task",
        f"{len(nameless)} of {len(evidence.runs)} runs have no task or prompt, and are pooled by agent.",
        "Set agentdiff.task on each run's outermost span, or name another attribute with --task-by. "
        f"Or let the prompt name the task. {content_cure(nameless)}",
    )


def _few_repeats(evidence: Evidence) -> Problem | None:
    repeats = Counter((run.ref, run.task) for run in evidence.runs)
    if not repeats or median(repeats.values()) >= _REPEATS_TO_CONFIRM:
        return None
    return Problem(
        "few_repeats",
        f"Most tasks ran fewer than {_REPEATS_TO_CONFIRM} times at a ref: too few to confirm a change.",
        f"Repeat them with `agentdiff exec --runs {_REPEATS_TO_CONFIRM}`. If prompts vary for one task, set "
        "agentdiff.task. If no task ever repeats, as in production, compare with --unpaired.",
    )


def _merged_runs(evidence: Evidence) -> Problem | None:
    sessions = Counter(run.run_id for run in evidence.runs if len(run.trace_ids) > 1 and run.repeat is None)
    if not (reused := [run_id for run_id, count in sessions.items() if count > 1]):
        return None
    return Problem(
        "fixed_session",
        f"The session id {_commonest(reused)} is reused, and its traces are read as the turns of one run.",
        "If each trace is a run, pass --run-by trace. Else give each run its own agentdiff.run_id.",
    )


def _no_arguments(evidence: Evidence) -> Problem | None:
    calls = [(run, call) for run in evidence.runs for call in run.tool_calls]
    if unknown := [(run, call) for run, call in calls if call.arguments is None]:
        tools = _commonest(call.name for _, call in unknown)
        summary = (
            f"{len(unknown)} of {len(calls)} tool calls have no arguments ({tools}), so none can be compared."
        )
        return Problem("no_arguments", summary, content_cure(run for run, _ in unknown))
    if evidence.runs and not calls and all(run.prompt is None for run in evidence.runs):
        summary = "No run has messages or tool calls. Some instrumentors report tools only inside messages."
        return Problem("no_arguments", summary, content_cure(evidence.runs))
    return None


def _no_tokens(evidence: Evidence) -> Problem | None:
    # A request that failed has no usage to report.
    steps = (step for run in evidence.runs for step in run.steps)
    requests = [step for step in steps if step.kind == "llm" and not step.is_error]
    if uncounted := sum(step.input_tokens is None and step.output_tokens is None for step in requests):
        return Problem(
            "no_tokens",
            f"{uncounted} of {len(requests)} model requests have no tokens, and so no cost.",
            'When streaming, ask for usage: stream_options={"include_usage": true}. A long history can also '
            "crowd the counts out: raise OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT from 128.",
        )
    if evidence.runs and all(run.input_tokens is None for run in evidence.runs):
        return Problem(
            "no_tokens",
            "No run has a model request, so there are no tokens and no cost.",
            "Instrument the model's client, so that it sends gen_ai.usage.input_tokens and output_tokens.",
        )
    return None


def _no_price(evidence: Evidence) -> Problem | None:
    unpriced = [
        step.name or "(unnamed)"
        for run in evidence.runs
        if run.cost_usd is None
        for step in run.steps
        if step.kind == "llm" and step.input_tokens is not None and step.cost_usd is None
    ]
    if not unpriced:
        return None
    return Problem(
        "no_price",
        f"There is no price for {_commonest(unpriced)}, so cost is unavailable.",
        'Add a [prices."MODEL"] table to agentdiff.toml, with input and output in dollars a million tokens.',
    )


def _no_outcome(evidence: Evidence) -> Problem | None:
    if not evidence.runs or any(run.passed is not None for run in evidence.runs):
        return None
    return Problem(
        "no_outcome",
        "No run has an outcome, so drift can be found and a fall in pass rate cannot.",
        "Set the attribute agentdiff.passed on each run, or join a results file with `agentdiff score`.",
    )


def _incomplete(evidence: Evidence) -> Problem | None:
    if not (partial := [run for run in evidence.runs if run.incomplete]):
        return None
    signs = _commonest(sign for run in partial for sign in run.incomplete)
    return Problem(
        "incomplete",
        f"{len(partial)} of {len(evidence.runs)} runs are incomplete: {signs}.",
        "Call the tracer provider's shutdown() before the process ends, and raise "
        "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT and OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT if attributes were cut.",
    )


_CHECKS: list[Callable[[Evidence], Problem | None]] = [
    _nothing_traced,
    _unknown_dialect,
    _no_ref,
    _no_task,
    _merged_runs,
    _no_arguments,
    _no_tokens,
    _incomplete,
    _few_repeats,
    _no_price,
    _no_outcome,
]


def diagnose(evidence: Evidence) -> list[Problem]:
    """The problems found, those that cost a diff the most first."""
    return [problem for check in _CHECKS if (problem := check(evidence))]
