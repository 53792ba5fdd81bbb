"""What an agent did, in the words that every dialect maps to: steps, runs and cohorts.

None always means "not reported". It is never a zero, an empty text or a failure.
"""

from collections.abc import Iterable, Sequence
from typing import Any, Literal

from msgspec import Struct

StepKind = Literal["llm", "tool", "agent", "retrieval", "other"]
CALL_KINDS = ("tool", "retrieval")
"""The kinds of steps that count as calls of a tool."""
FinishReason = Literal["stop", "tool_calls", "length", "refusal"]
TaskSource = Literal["tag", "prompt", "agent"]

PARENT_CYCLES = "parent_cycles"
"""The measure that counts cycles among a file's parent ids. Steps cannot hold one, and each is a loop."""

MISSING_PARENT = "a parent span is missing"
HIDDEN_CALLS = "a model asked for tool calls that no span shows"
LOST_BY_STORE = "spans may be in a damaged file or a refused batch"
UNPLACED_USAGE = "a span counts tokens but is not known as a model request"
"""Some of the signs in `Run.incomplete`."""


class Step(Struct, kw_only=True, frozen=True, gc=False, omit_defaults=True):
    """One model request, tool call, subagent invocation or retrieval."""

    kind: StepKind
    name: str
    """The model, tool, subagent or retriever. Empty when it was not reported."""
    arguments: Any = None
    """A tool's arguments or a retrieval's query, as a JSON value. `{}` is a call without any."""
    output: str | None = None
    """A tool's result or a model's text. A long text is clipped, and ends in a digest of the whole."""
    is_error: bool = False
    error: str | None = None
    """The error's type or message."""
    skill: str | None = None
    """The skill that this tool call loaded or used."""
    agent: str | None = None
    """The agent that took this step."""
    parent: int | None = None
    """Index in `Run.steps` of the tool call or subagent that this step ran inside."""
    parallel: int | None = None
    """Steps of a run that share this number were issued together, and have no order among themselves."""
    turn: int = 0
    start_ns: int | None = None
    duration_ms: float | None = None
    span_id: str | None = None
    provider: str | None = None
    input_tokens: int | None = None
    """Cache reads and writes included."""
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    output_tokens: int | None = None
    """Reasoning included."""
    reasoning_tokens: int | None = None
    cost_usd: float | None = None
    response_id: str | None = None
    system_prompt: str | None = None
    """Clipped like `output`."""
    tool_definitions: tuple[tuple[str, str], ...] | None = None
    """The tools offered to the model: each one's name, and a digest of its description and schema."""
    status_code: int | None = None
    """The HTTP status that a failed model request was answered with. It is 500 for any unnamed 5xx."""
    finish_reason: FinishReason | None = None
    """Why the model stopped writing."""
    usage_details: tuple[tuple[str, int], ...] = ()
    """Counts that may have a rate of their own, by the names of `genai-prices`, such as
    `cache_write_1h_tokens`, `input_audio_tokens` or `web_searches`. The tokens are parts of those above."""


class NumberedStep(Step, kw_only=True, frozen=True, gc=False):
    """A step that its file has numbers for, so that a report can point into the file."""

    number: int
    result_number: int | None = None


class Run(Struct, kw_only=True, frozen=True, gc=False, omit_defaults=True):
    """One attempt at one task."""

    task: str
    steps: Sequence[Step] = ()
    """In the order they began. A step comes before those that ran inside it."""
    key: str = ""
    """Unique in a store, and the same on every reading of it."""
    run_id: str = ""
    ref: str | None = None
    repeat: str | None = None
    task_source: TaskSource = "tag"
    """A task named after its prompt is users' data, and is private like any other value."""
    agent: str | None = None
    service: str | None = None
    prompt: str | None = None
    """The first user message."""
    output: str | None = None
    """The final answer."""
    passed: bool | None = None
    scores: dict[str, float] = {}
    """By scorer."""
    scorer_versions: dict[str, str] = {}
    error: str | None = None
    """Why the run itself ended in failure, as opposed to a tool call in it."""
    status_code: int | None = None
    """If a model provider's error is what ended the run, its HTTP status."""
    ending: str | None = None
    """How the run ended, in its harness's own word, such as `max_steps` or `Submitted`."""
    failed_checks: tuple[str, ...] = ()
    """The assertions, tests or criteria that the run did not meet. One may quote users' values."""
    broken_scorers: tuple[str, ...] = ()
    """The scorers that raised an error, and so said nothing about this run."""
    start_ns: int | None = None
    duration_ms: float | None = None
    llm_calls: int | None = None
    input_tokens: int | None = None
    cache_read_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None
    """None unless every request has a cost: part of a sum is not the sum."""
    measures: dict[str, float] = {}
    """Further numbers that have no good or bad direction, such as `lines_added`."""
    incomplete: tuple[str, ...] = ()
    """Signs that part of the run is missing, each a short phrase that holds no users' data."""
    instrumentation: tuple[str, ...] = ()
    """The instrumentation scopes that described it, each as `name version`."""
    fingerprint_key: str | None = None
    """If redaction replaced its values by fingerprints, the id of their key."""
    workspace: str | None = None
    """The directory that it ran in, so that paths can be read relative to it."""
    attributes: dict[str, str] = {}
    """The attributes asked for when it was read, each from the outermost span that has it."""
    trace_ids: tuple[str, ...] = ()
    root_span_id: str | None = None
    """The outermost span of the run in its first trace."""
    peer_rules: bool | None = None
    """Whether a pair of such runs is measured as agent-trajectory-diff does it. None if no reader said."""

    @property
    def tool_calls(self) -> list[Step]:
        return [step for step in self.steps if step.kind == "tool"]


def is_provider_fault(status_code: int | None) -> bool:
    """Whether a step's or a run's status means a rate limit or an outage, which the agent did not cause."""
    return status_code is not None and (status_code == 429 or status_code >= 500)


def redacted_unalike(runs: Iterable[Run]) -> bool:
    """Whether equal values may look different, since not all are fingerprints under one key."""
    return len({run.fingerprint_key for run in runs}) > 1


class Cohort(Struct, kw_only=True, frozen=True):
    """The runs on one side of a comparison."""

    ref: str
    runs: Sequence[Run]
    label: str | None = None
    """What tells this side from the other when the ref does not, such as a model's name."""
    one_in: int = 1
    """Above 1, the runs are a random sample of the ref's: about one in this many."""
    lost: tuple[str, ...] = ()
    """What the store is known to have lost of this ref, each as a sentence without users' data."""
