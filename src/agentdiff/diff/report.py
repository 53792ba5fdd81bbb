"""The result of comparing two cohorts. Field names are those of the JSON report.

A `Report` holds users' values. `privacy.without_values` gives the copy that may be posted.
"""

from typing import Literal

from msgspec import Struct

from agentdiff.model.replay import Replay
from agentdiff.model.rules import RuleResult

Verdict = Literal["green", "yellow", "red", "inconclusive"]
Evidence = Literal["confirmed", "suspected"]
Direction = Literal["worse", "better", "changed"]
Unit = Literal["share", "count", "tokens", "usd", "ms", "number"]
Kind = Literal[
    "tool",
    "argument",
    "order",
    "loop",
    "subagent",
    "skill",
    "error",
    "output",
    "model",
    "prompt",
    "pass_rate",
    "score",
    "tokens",
    "cost",
    "duration",
    "steps",
    "measure",
    "rule",
    "result",
    "ending",
]
OriginKind = Literal["tool_result", "prompt", "tool_definition", "model", "parameters"]


class Rate(Struct, kw_only=True, frozen=True):
    """`count` of `runs`, with a 95% Wilson interval. In `share`, each task has the same weight."""

    count: int
    runs: int
    share: float
    low: float
    high: float


class Reading(Struct, kw_only=True, frozen=True):
    """What one side showed."""

    text: str
    """For a person: `10/10`, `49.99`, `1,204`."""
    value: float | None = None
    """A share of runs, or a typical value of a metric."""
    runs: int = 0


class Size(Struct, kw_only=True, frozen=True):
    """How large a change is, with a 95% interval that is not adjusted for the other tests."""

    scale: Literal["share", "relative", "absolute"]
    """`share`: a difference in the share of runs. `relative`: 0.3 is +30%. `absolute`: head minus base."""
    estimate: float
    low: float | None = None
    high: float | None = None


class Effect(Struct, kw_only=True, frozen=True):
    """A change that came with a finding, and is counted as part of it. It has passed a test of its own."""

    kind: Kind
    subject: str
    summary: str
    """Such as `input tokens -53%`. It holds no users' values."""
    before: Reading
    after: Reading
    size: Size | None = None
    evidence: Evidence = "confirmed"
    p_value: float | None = None
    task: str | None = None
    """The task that the figures cover. None if they cover every matched task."""
    tasks: tuple[str, ...] = ()
    """The tasks in which it clearly moved."""


class Fork(Struct, kw_only=True, frozen=True):
    """The first step at which two runs really part."""

    base_step: int | None
    head_step: int | None
    """Indices in `Run.steps`. None on the side that lacks the step."""
    summary: str
    summary_without_values: str | None = None
    """Takes the place of `summary` when values are hidden. None if `summary` holds none."""


class Pair(Struct, kw_only=True, frozen=True):
    """A typical run from each side, by `Run.key`."""

    base_run: str
    head_run: str
    fork: Fork | None = None


class Finding(Struct, kw_only=True, frozen=True):
    """Something that head does differently, with the evidence for it."""

    id: str
    """The same in every report, and made only of names that a report without values shows."""
    kind: Kind
    task: str | None
    """None for a finding across tasks."""
    subject: str
    tool: str | None = None
    path: str | None = None
    evidence: Evidence
    p_value: float
    """Adjusted for everything tested. Confirmed at 0.05 or less."""
    summary: str
    """One line, with before and after. It names no task."""
    summary_without_values: str | None = None
    """Set only if `summary`, `before` and `after` hold users' values."""
    direction: Direction = "changed"
    before: Reading
    after: Reading
    size: Size | None = None
    tasks: tuple[str, ...] = ()
    """The tasks in which it clearly moved. Empty if a change across tasks stands out in none of them."""
    positions: tuple[int, ...] = ()
    """Where among a run's tool calls it usually is, from 0."""
    effects: tuple[Effect, ...] = ()
    more_runs: int | None = None
    """For a suspected finding: the further repeats on each side that should settle it."""
    accepted: str | None = None
    """The reason it was accepted."""
    quarantined: str | None = None
    """The reason its task was quarantined."""
    base_runs: tuple[str, ...] = ()
    head_runs: tuple[str, ...] = ()
    """Keys of a few runs of one task that show the before and the after."""
    pair: Pair | None = None
    new_values: tuple[str, ...] = ()
    """The values that head gained, in full. They serve `accept`, and no report shows them."""

    @property
    def parts(self) -> "list[Finding | Effect]":
        """Itself and its effects."""
        return [self, *self.effects]

    @property
    def waived(self) -> bool:
        return self.accepted is not None or self.quarantined is not None


class DiffLine(Struct, kw_only=True, frozen=True):
    """A line that only base has (`-`) or only head has (`+`)."""

    sign: Literal["-", "+"]
    text: str
    public: bool = False
    """It is in the repository's own diff, so it stays when values are hidden."""


class Edit(Struct, kw_only=True, frozen=True):
    """A place in the git diff of the two refs that holds an origin's changed text or key."""

    path: str
    """From the root of the repository."""
    line: int
    """At head. For removed lines, the line that now stands in their place."""
    lines: tuple[DiffLine, ...] = ()
    """The few changed lines there. They are all public."""


class Origin(Struct, kw_only=True, frozen=True):
    """Something that the model was given differently in head, at or before a cause's fork."""

    kind: OriginKind
    subject: str
    """Such as `system_prompt`, `lookup_order.total` or the name of a tool."""
    summary: str
    """Such as `The model was given another system prompt`. It holds no users' values."""
    lines: tuple[DiffLine, ...] = ()
    """The first few lines that differ. When values are hidden, only the public ones remain."""
    more_lines: int = 0
    """How many further lines differ, hidden ones included."""
    path: str | None = None
    line: int | None = None
    """Those of the first of `edits`."""
    edits: tuple[Edit, ...] = ()
    """Every candidate, the closest match first."""


class Failures(Struct, kw_only=True, frozen=True):
    """`explained` of the `of` runs that fail in head, in tasks that base passed."""

    explained: int
    of: int


class Count(Struct, kw_only=True, frozen=True):
    count: int
    runs: int


class Cause(Struct, kw_only=True, frozen=True):
    """One behaviour, told once across its tasks, arguments and tools. Its link to failures is association."""

    id: str
    """The same for the same behaviour in every report. It reveals no value."""
    kind: Kind
    subject: str
    tool: str | None = None
    headline: str
    """A few words, such as `Skips check_eligibility`. It holds no users' values."""
    summary: str
    """One line, with the headline, the counts and the failures. It holds no users' values."""
    change: str
    """Its size in words, such as `called in 19/20 → 1/20 runs`. It holds no users' values."""
    base: Count | None = None
    head: Count | None = None
    """The counts in `change`: of its one task, or else of every matched task. None if it has none."""
    example: str | None = None
    """Users' values from one task, such as `15.25 → 1525`. None once values are hidden."""
    evidence: Evidence | None = None
    """That of the finding for this very behaviour. None if it has none and only goes with failures."""
    findings: tuple[str, ...] = ()
    """The ids of the findings that it tells, in the order of their steps."""
    tasks: tuple[str, ...] = ()
    """The tasks of the failures that it explains, or else those in which it clearly moved."""
    failures: Failures | None = None
    """None if it has no link to failures. A failing run counts for one cause only."""
    fails_with: str | None = None
    """The check, assertion or error that most of those runs fail with. None once values are hidden."""
    also: tuple[str, ...] = ()
    """The headlines of other behaviours that the same runs show, in the order of their steps."""
    origins: tuple[Origin, ...] = ()
    pair: Pair | None = None
    """A run of base without the behaviour and one of head with it. The fork is at the behaviour's step."""


class Note(Struct, kw_only=True, frozen=True):
    """A reason to read the comparison with care."""

    kind: str
    summary: str
    """One line. It holds no users' values and names no task."""
    confounds: bool = False
    """The sides were measured differently, so the verdict is yellow."""
    forbids_green: bool = False
    """Evidence is missing, as after a crash, so the verdict is at best inconclusive."""
    tasks: tuple[str, ...] = ()


class Spread(Struct, kw_only=True, frozen=True):
    """The distribution of a number over the runs of one side that reported it."""

    runs: int
    median: float
    p95: float
    mean: float
    min: float
    max: float


class MetricSummary(Struct, kw_only=True, frozen=True):
    """One number on both sides. `metrics.metrics_of` gives its value in each run."""

    name: str
    kind: Kind
    label: str
    unit: Unit
    base: Spread | None
    head: Spread | None
    change: float | None = None
    """The same as `estimate` if a test of this very scope confirmed it, and otherwise None."""
    estimate: float | None = None
    """The relative change in the tasks' medians, whether or not it is more than noise."""


class Usage(Struct, kw_only=True, frozen=True):
    runs: int
    """Runs with at least one call."""
    calls: int
    errors: int
    per_run: float = 0
    """Calls in a run, with the same weight for each task."""


class ToolSummary(Struct, kw_only=True, frozen=True):
    name: str
    kind: Literal["tool", "subagent", "skill"]
    base: Usage
    head: Usage
    confirmed: bool = False
    """A test of this very scope confirmed a change in its calls."""


class ValueCount(Struct, kw_only=True, frozen=True):
    """The runs of each side that passed a value."""

    value: str
    base: int
    head: int


class ArgumentSummary(Struct, kw_only=True, frozen=True):
    tool: str
    path: str
    volatile: bool
    """It differs from run to run on both sides. No values are listed."""
    values: tuple[ValueCount, ...] = ()
    """The most common few."""
    confirmed: bool = False
    """A test of this very scope confirmed a change in it."""


class Distributions(Struct, kw_only=True, frozen=True):
    """Both sides, described and not judged."""

    base_runs: int
    head_runs: int
    base_passed: Rate | None = None
    head_passed: Rate | None = None
    pass_rate_confirmed: bool = False
    """A test of this very scope confirmed a change in the pass rate."""
    too_few_runs: bool = False
    """There are so few runs that even a large change may go unconfirmed."""
    metrics: tuple[MetricSummary, ...] = ()
    tools: tuple[ToolSummary, ...] = ()
    arguments: tuple[ArgumentSummary, ...] = ()


class PathShare(Struct, kw_only=True, frozen=True):
    """A sequence of tools and subagents, and the share of each side's runs that took it."""

    steps: tuple[str, ...]
    base: float
    head: float


class TaskSummary(Distributions, kw_only=True, frozen=True):
    """A task that both sides ran. In an unpaired comparison, an agent."""

    task: str
    flaky: bool = False
    """It both passed and failed on one side."""
    flipped: Literal["to_failing", "to_passing"] | None = None
    """Most runs passed on one side and not on the other. By itself that proves nothing."""
    quarantined: str | None = None
    paths: tuple[PathShare, ...] = ()
    unsettled: bool = False
    """All runs of one side differ from all of the other in something, but are too few to rule out chance."""


class TaskOutcome(Struct, kw_only=True, frozen=True):
    """A task that only one ref has. A rate is None where the task did not run or has no outcome."""

    task: str
    base: Rate | None = None
    head: Rate | None = None


class Side(Struct, kw_only=True, frozen=True):
    ref: str
    label: str | None = None
    runs: int
    tasks: int
    pass_k: tuple[float, ...] = ()
    passed: Rate | None = None
    models: tuple[str, ...] = ()
    frameworks: tuple[str, ...] = ()
    """Instrumentation scopes, each as `name version`."""
    scorers: tuple[str, ...] = ()
    cost_usd: float | None = None
    """Of all its runs. None unless each has a cost."""


class Matching(Struct, kw_only=True, frozen=True):
    """Reads as "matched `matched` of `total` tasks"."""

    matched: int
    total: int
    base_only: tuple[str, ...] = ()
    head_only: tuple[str, ...] = ()
    unpaired: bool = False
    """Runs were pooled by agent, and each "task" is an agent."""
    stratified_by: tuple[str, ...] = ()
    """Attributes by which each task was split further."""


class Budget(Struct, kw_only=True, frozen=True):
    """A limit on the increase in a metric's median."""

    metric: str
    label: str
    limit_pct: float
    increase_pct: float | None
    status: Literal["within", "noise", "broken", "accepted", "unavailable"]
    """`noise`: over the limit, but not confirmed. Only `broken` fails a gate."""
    summary: str


class Power(Struct, kw_only=True, frozen=True):
    """The smallest changes that would have been confirmed four times in five. None: not even a total one."""

    enough_data: bool
    """Whether any test could have confirmed a total change."""
    one_task: float | None = None
    """A change in this share of one task's runs."""
    all_tasks: float | None = None
    """A change in this share of every task's runs."""
    pass_rate: float | None = None
    """A fall in the overall pass rate."""
    tokens: float | None = None
    """A relative rise in tokens."""
    summary: str


class TrajectoryMetrics(Struct, kw_only=True, frozen=True):
    """The metrics of a pair of runs, averaged over the cohorts."""

    divergence: float | None = None
    base_divergence: float | None = None
    """Between runs of base alone: what `divergence` would be with no change."""
    base_wasted_effort: float | None = None
    head_wasted_effort: float | None = None
    base_loops: float | None = None
    head_loops: float | None = None
    recovery_step_ratio: float | None = None
    cost_change_pct: float | None = None


class ChangedFile(Struct, kw_only=True, frozen=True):
    """A file that differs between the refs. A binary one has no line counts."""

    path: str
    added: int | None = None
    removed: int | None = None


class Report(Struct, kw_only=True, frozen=True):
    """What head does differently from base, and how sure that is."""

    schema_version: int = 1
    verdict: Verdict
    summary: str
    """The verdict's reason in one line. It holds no users' values."""
    base: Side
    head: Side
    matching: Matching
    findings: tuple[Finding, ...] = ()
    """Worst first."""
    causes: tuple[Cause, ...] = ()
    """Worst first. They never change the verdict."""
    failures: Failures | None = None
    """The new failures, and how many of them the causes explain together. None if there are none."""
    fails_with: str | None = None
    """What most of the new failures that no cause explains fail with. None once values are hidden."""
    validity: tuple[Note, ...] = ()
    budgets: tuple[Budget, ...] = ()
    power: Power
    overall: Distributions
    """Over the matched tasks."""
    tasks: tuple[TaskSummary, ...] = ()
    trajectory: TrajectoryMetrics | None = None
    judge: str = "exact"
    """What compared free text: `exact`, or the name of the semantic judge."""
    changed_files: tuple[ChangedFile, ...] = ()
    rules: tuple[RuleResult, ...] = ()
    new_tasks: tuple[TaskOutcome, ...] = ()
    removed_tasks: tuple[TaskOutcome, ...] = ()
    evaluator: Literal["head", "base", "each"] | None = None
    """Whose evaluator files measured both sides, if `agentdiff run` found that they differ."""
    evaluator_files: tuple[str, ...] = ()
    replay: Replay | None = None
    """What `agentdiff run --replay` answered from base's runs."""
    spent_usd: float | None = None
    """What `agentdiff run` spent on this comparison."""
    private_tasks: tuple[str, ...] = ()
    """Task names that are users' data, such as prompts. Empty once values are hidden."""
    values_shown: bool = True

    @property
    def confounded(self) -> bool:
        return any(note.confounds for note in self.validity)

    @property
    def flips(self) -> list[TaskSummary]:
        return [task for task in self.tasks if task.flipped]
