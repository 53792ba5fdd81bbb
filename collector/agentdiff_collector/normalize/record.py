"""One record, read by every dialect that it shows signs of."""

import re
from contextlib import suppress
from functools import lru_cache

import msgspec

from agentdiff_collector.normalize import content
from agentdiff_collector.normalize.dialects import DIALECTS
from agentdiff_collector.normalize.facts import Facts
from agentdiff_collector.normalize.failure import failure_of, status_code_of
from agentdiff_collector.normalize.messages import read_result
from agentdiff_collector.normalize.outcomes import (
    EVALUATION_EVENT,
    RESULT_EVENT,
    outcome_of,
    read_evaluation,
    read_own_outcome,
)
from agentdiff_collector.normalize.reading import Dialect, Reading, event_name
from agentdiff_collector.normalize.skills import skill_of
from agentdiff_collector.normalize.tags import TASK_KEYS, Tags, once_per_origin, tags_of
from agentdiff_collector.normalize.usage import usage_of
from agentdiff_collector.normalize.values import (
    as_arguments,
    first,
    is_cut_short,
    label,
    parsed,
    truth,
    unquoted,
)
from agentdiff_collector.records import Log, Origin, Record, Span

FACTS_KEY = "agentdiff.facts"
"""Holds the facts of a record whose content was redacted, and can no longer be read."""

GAPS = {
    "cut_short": "its file ends in the middle of a record",
    "subagent": "a subagent's records are missing",
}
"""What an importer can say, in `agentdiff.gap`, of a run that it read."""

_CONVERSATION = ("gen_ai.conversation.id", "session.id")
_LOOKS_LIKE_GENAI = re.compile(
    r"(?:^|[._])(?:llm|gen_?ai|(?:prompt|completion|input|output)_?tokens)\b", re.I
)
_COUNTS_TOKENS = re.compile(
    r"(?<!max[._])(?<!agentdiff.total.)(?:completion|output)_?tokens?(?:_count)?$|token_count\.completion$|usage_details$",
    re.I,
)


def facts_of(record: Record, tags: Tags | None = None) -> Facts:
    """Never raises: what cannot be understood is kept as a gap. `tags` are the record's, if already read."""
    origin, attributes = record.origin, record.attributes
    if type(stored := attributes.get(FACTS_KEY)) is str:
        with suppress(ValueError, RecursionError):
            return msgspec.json.decode(stored, type=Facts)
    if (attributes := unquoted(attributes)) is not record.attributes:
        record = msgspec.structs.replace(record, attributes=attributes)
    _, run_id, task, repeat = tags or tags_of(record)
    facts = Facts(run_id=run_id, task=task, repeat=repeat)
    facts.service, facts.workspace, conversation, scope = _of_origin(origin)
    facts.conversation = label(first(attributes, _CONVERSATION)) or conversation
    try:
        _read(record, facts)
    except Exception:
        # Any attribute can hold any value, and one odd span must not lose the batch that it came in.
        facts.gaps += ("a record could not be read",)
    if facts.kind is not None:
        facts.scope = scope
        if record.dropped_attributes or (isinstance(record, Span) and record.dropped_events):
            facts.gaps += ("attributes or events were dropped by the SDK",)
    return facts


@once_per_origin
def _of_origin(origin: Origin) -> tuple[str | None, str | None, str | None, str | None]:
    resource = origin.resource
    return (
        label(resource.get("service.name")),
        label(resource.get("agentdiff.workspace")),
        label(first(resource, _CONVERSATION)),
        f"{origin.scope_name} {origin.scope_version}".strip() or None,
    )


@lru_cache(maxsize=1024)
def _signs(scope: str, name: str, keys: tuple[str, ...]) -> tuple[tuple[Dialect, ...], bool, bool, bool]:
    """The dialects to try, and whether any attribute is ours, looks like GenAI, or counts tokens.

    An instrumentor writes the same few sets of keys again and again.
    """
    dialects = tuple(
        dialect
        for dialect in DIALECTS
        if scope.startswith(dialect.scopes)
        or name.startswith(dialect.span_names)
        or any(key.startswith(dialect.marks) for key in keys)
    )
    ours = any(key.startswith(("agentdiff.", "test.case.")) for key in keys)
    return dialects, ours, any(map(_LOOKS_LIKE_GENAI.search, keys)), any(map(_COUNTS_TOKENS.search, keys))


def reading_of(record: Record) -> Reading:
    """The raw values that `facts_of` works from, for a caller that needs a text whole."""
    return _read(record, Facts())


def _read(record: Record, facts: Facts) -> Reading:
    reading = Reading(facts)
    name = record.name.partition(" ")[0] if isinstance(record, Span) else ""
    dialects, ours, looks_like_genai, has_usage = _signs(
        record.origin.scope_name, name, tuple(record.attributes)
    )
    if isinstance(record, Span):
        for dialect in dialects:
            if dialect.read_span:
                dialect.read_span(record, reading)
        facts.error = failure_of(record, reading.error)
        for event in record.events:
            if event.name == EVALUATION_EVENT:
                read_evaluation(facts, event.attributes)
    else:
        # A log record's dialect shows in its name or its body.
        for dialect in DIALECTS:
            if dialect.read_log:
                dialect.read_log(record, reading)
        facts.error = label(reading.error)
    if facts.dialect is None and (dialects or looks_like_genai):
        facts.dialect = dialects[-1].name if dialects else "unknown"
    if facts.error and facts.kind != "tool":
        facts.status_code = status_code_of(record, facts.error, is_request=facts.kind == "llm")
    if ours:
        _read_our_attributes(record, facts)
    if facts.kind is not None:
        _FINISHERS.get(facts.kind, _finish_invocation)(reading, facts)
    if has_usage and facts.kind in (None, "chain") and not facts.is_bookkeeping and isinstance(record, Span):
        facts.has_unplaced_usage = True
    return reading


def _read_our_attributes(record: Record, facts: Facts) -> None:
    attributes = record.attributes
    read_own_outcome(facts, attributes)
    if gap := GAPS.get(str(attributes.get("agentdiff.gap"))):
        facts.gaps += (gap,)
    facts.workspace = label(attributes.get("agentdiff.workspace")) or facts.workspace
    facts.is_evaluator = facts.is_evaluator or attributes.get("agentdiff.role") in ("judge", "user")
    if (status := truth(attributes.get("test.case.result.status"))) is not None:
        outcome_of(facts).case_passed = status
    if task := label(first(attributes, TASK_KEYS)):
        if not isinstance(record, Log):
            facts.case = facts.case or "tagged"
        elif event_name(record) == RESULT_EVENT:
            outcome_of(facts).task = task


def _finish_request(reading: Reading, facts: Facts) -> None:
    facts.model = label(reading.model)
    facts.provider = label(reading.provider)
    facts.response_id = label(reading.response_id)
    facts.usage = usage_of(reading)
    facts.finish_reason = content.finish_reason(reading.finish_reason)
    facts.wants_tools = facts.wants_tools or facts.finish_reason == "tool_calls"
    if reading.system_prompt is not None:
        content.read_system_prompt(facts, reading.system_prompt)
    if reading.inputs is not None:
        content.read_inputs(facts, reading.inputs)
    if reading.outputs is not None:
        content.read_outputs(facts, reading.outputs)
    if reading.tool_definitions is not None:
        facts.tool_definitions = content.tool_definitions(reading.tool_definitions)


def _finish_call(reading: Reading, facts: Facts) -> None:
    facts.name = label(reading.name)
    facts.call_id = label(reading.call_id)
    facts.arguments = as_arguments(reading.arguments)
    if facts.arguments is None and is_cut_short(parsed(reading.arguments)):
        facts.gaps += (content.CUT_SHORT,)
    if reading.result is not None:
        result = read_result(reading.result)
        facts.output = result.output
        facts.call_id = facts.call_id or result.id
        if result.is_error and facts.error is None:
            facts.error = result.output or "error"
    facts.skill = facts.skill or skill_of(facts.name, facts.arguments)


def _finish_invocation(reading: Reading, facts: Facts) -> None:
    gaps = facts.gaps
    if reading.inputs is not None:
        content.read_inputs(facts, reading.inputs)
        facts.results, facts.history = (), None
    if reading.outputs is not None:
        content.read_answer(facts, reading.outputs)
    # Its content only repeats that of its requests, so nothing is lost if it was cut short.
    facts.gaps = gaps
    if facts.kind != "chain":
        facts.name = label(reading.name)
        facts.usage = usage_of(reading)
        if facts.usage:
            facts.model, facts.provider = label(reading.model), label(reading.provider)
        if reading.system_prompt is not None:
            content.read_system_prompt(facts, reading.system_prompt)


_FINISHERS = {
    **dict.fromkeys(("llm", "message"), _finish_request),
    **dict.fromkeys(("tool", "retrieval", "other"), _finish_call),
}
