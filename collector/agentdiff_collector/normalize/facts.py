"""What one record says, in the words that every dialect maps to. None means "not reported"."""

from typing import Any, Literal

from msgspec import Struct, field

VERSION = 3
"""Raise it whenever a record would be read differently: stored facts of another version are redone."""

Kind = Literal["llm", "tool", "agent", "workflow", "chain", "retrieval", "message", "other"]
"""A workflow is an invocation that is no agent of its own. A chain only groups its children, though it may
know their input. A message is a log record with part of the content of the span that it points at."""

FinishReason = Literal["stop", "tool_calls", "length", "refusal"]


class Call(Struct, gc=False, omit_defaults=True):
    """A tool call as the model asked for it."""

    name: str
    id: str | None = None
    arguments: Any = None
    skill: str | None = None
    tentative: bool = False
    """It is in a later choice than the first, which may be an alternative that was never taken."""


class Result(Struct, gc=False, omit_defaults=True):
    """A tool's answer as the model was told it."""

    id: str | None = None
    name: str | None = None
    output: str | None = None
    is_error: bool = False


class Usage(Struct, gc=False, omit_defaults=True):
    input: int | None = None
    """Cache reads and writes included."""
    output: int | None = None
    """Reasoning included."""
    cache_read: int | None = None
    cache_write: int | None = None
    reasoning: int | None = None
    cost_usd: float | None = None
    details: tuple[tuple[str, int], ...] = ()
    """Counts that may have a rate of their own, by the names of `genai-prices`."""


class Evaluation(Struct, gc=False, omit_defaults=True):
    name: str
    score: float | None = None
    passed: bool | None = None
    version: str | None = None
    broken: bool = False
    """The evaluator raised an error in place of a result."""


class Outcome(Struct, kw_only=True, gc=False, omit_defaults=True):
    """What a harness or an evaluator said about a run."""

    passed: bool | None = None
    case_passed: bool | None = None
    """The harness's own result for the case. `passed` overrules it."""
    evaluations: tuple[Evaluation, ...] = ()
    totals: Usage | None = None
    """The usage of the whole run, where a harness gives that beside or in place of each request's."""
    measures: dict[str, float] | None = None
    error: str | None = None
    ending: str | None = None
    failed_checks: tuple[str, ...] = ()
    task: str | None = None
    response_id: str | None = None
    """The response that was judged, for an evaluation that points at no span."""


class Facts(Struct, kw_only=True, gc=False, omit_defaults=True):
    kind: Kind | None = None
    name: str | None = None
    """Of the tool, agent or retriever."""
    dialect: str | None = None
    """The most particular dialect that read it, or "unknown" if it only looks like GenAI."""
    scope: str | None = None
    service: str | None = None
    fingerprint_key: str | None = None
    """If its content was replaced by fingerprints, the id of their key."""

    run_id: str | None = None
    task: str | None = None
    repeat: str | None = None
    conversation: str | None = None
    workspace: str | None = None
    case: Literal["tagged", "harness"] | None = None
    """Set when the task is the span's own, and not its resource's."""
    is_evaluator: bool = field(default=False, name="aside")
    """It is a grader's or a simulated user's work, and so is all under it. Stores know it as `aside`."""
    agent: str | None = None
    """The agent that this says it belongs to."""

    prompt: str | None = None
    """The user's message that is being answered."""
    system_prompt: str | None = None
    history: int | None = None
    """How many messages were sent."""
    role: str | None = None
    """Whose message this is, for the kind "message"."""
    results: tuple[Result, ...] = ()
    """Only those that the model is told for the first time."""
    output: str | None = None
    calls: tuple[Call, ...] = ()
    wants_tools: bool = False
    """The tool calls that follow this request are its own, though its messages may not list them."""
    finish_reason: FinishReason | None = None
    tool_definitions: tuple[tuple[str, str], ...] | None = None
    model: str | None = None
    provider: str | None = None
    response_id: str | None = None
    request_id: str | None = None
    """The client's own id for the request, where it is known to report one request twice."""
    usage: Usage | None = None
    is_bookkeeping: bool = False
    """It is known to be no step, so any usage on it is not a request that was missed."""
    has_unplaced_usage: bool = False
    """It counts tokens, and no dialect knows it for a request."""

    call_id: str | None = None
    arguments: Any = None
    skill: str | None = None
    relayed: bool = False
    """One side or part of a tool call, such as an MCP server's, that the span around it describes too."""

    error: str | None = None
    """Set, if only to "error", when it failed."""
    status_code: int | None = None
    """The HTTP status behind `error`, if a model provider's answer caused it."""
    duration_ms: float | None = None
    """Of the work that a log record reports once it is over."""
    outcome: Outcome | None = None
    gaps: tuple[str, ...] = ()
    """Signs that part of it was lost."""
