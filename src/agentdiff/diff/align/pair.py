"""The comparison of two single runs: their alignment and their metrics."""

from collections import Counter
from dataclasses import dataclass, field

from agentdiff.diff.align import metrics
from agentdiff.diff.align.alignment import Alignment, align_trees
from agentdiff.diff.align.fork import ForkPoint
from agentdiff.diff.align.loops import Loop, new_loops, own_repeats, peer_repeats
from agentdiff.diff.align.options import Options
from agentdiff.diff.align.rows import AlignedStep
from agentdiff.model.run import Run, redacted_unalike
from agentdiff.model.summaries import wasted_effort
from agentdiff.model.tree import tree_of, walk


@dataclass(frozen=True)
class GateFinding:
    """A broken limit, or something to know. Its message holds no users' values."""

    code: str
    message: str
    severity: str = "hard"


@dataclass(kw_only=True, repr=False)
class PairComparison:
    """How a candidate run differs from a baseline. The field names are agent-trajectory-diff's."""

    baseline: Run
    candidate: Run
    alignment: Alignment
    trajectory_divergence_index: float
    baseline_wei: float
    candidate_wei: float
    baseline_loops: int
    loops_detected: list[Loop]
    identical_call_loops: list[Loop]
    new_loops: list[Loop]
    """The entries of the two lists above that the baseline does not have as well."""
    tool_call_counts: dict[str, int]
    cost_delta_percentage: float | None
    latency_delta_percentage: float | None
    token_delta_percentage: float | None
    """Each of the three is None unless both runs report it."""
    baseline_recovery_steps: int
    candidate_recovery_steps: int
    recovery_step_ratio: float
    varying_arguments: frozenset[tuple[str, str]] = frozenset()
    """The tools and paths whose values differ among several baseline runs, and so are free to differ."""
    violations: list[GateFinding] = field(default_factory=list)
    """Empty until the gates have checked the comparison."""
    unjudged: list[GateFinding] = field(default_factory=list)
    """The limits that the gates had no data for."""
    warnings: list[GateFinding] = field(default_factory=list)

    @property
    def baseline_id(self) -> str:
        return self.alignment.run_id_a

    @property
    def candidate_id(self) -> str:
        return self.alignment.run_id_b

    @property
    def passed(self) -> bool:
        return not (self.violations or self.unjudged)

    @property
    def fork_point(self) -> ForkPoint | None:
        return self.alignment.fork_point

    @property
    def step_diffs(self) -> list[AlignedStep]:
        return [row for row in self.alignment.steps if row.kind != "answer"]

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self.baseline_id!r} and {self.candidate_id!r}>"


def compare_runs(a: Run, b: Run, options: Options | None = None) -> PairComparison:
    options = options or Options()
    trees = tree_of(a, options.rules), tree_of(b, options.rules)
    alignment = align_trees(a, b, trees, options)
    rows = [row for row in alignment.steps if row.kind != "answer"]
    orders = (
        [row.baseline_step for row in rows if row.baseline_step],
        [row.candidate_step for row in rows if row.candidate_step],
    )
    by_peer = options.follows_peer(a, b)
    (known_blocks, known_repeats), (blocks, repeats) = (
        peer_repeats(run, walk(tree)) if by_peer else own_repeats(run, options.rules)
        for run, tree in zip((a, b), trees, strict=True)
    )
    if not options.detect_loops:
        blocks, known_blocks = [], []
    divergence, recovery = metrics.overlap(a, b, orders, options)
    return PairComparison(
        baseline=a,
        candidate=b,
        alignment=alignment,
        trajectory_divergence_index=divergence,
        baseline_wei=wasted_effort(a),
        candidate_wei=wasted_effort(b),
        baseline_loops=len(known_blocks),
        loops_detected=blocks,
        identical_call_loops=repeats,
        new_loops=new_loops(blocks, known_blocks) + new_loops(repeats, known_repeats),
        tool_call_counts=dict(Counter(s.name for s in b.steps if s.kind != "llm" or by_peer)),
        cost_delta_percentage=metrics.change_pct(a.cost_usd, b.cost_usd),
        latency_delta_percentage=metrics.change_pct(a.duration_ms, b.duration_ms),
        token_delta_percentage=metrics.change_pct(metrics.total_tokens(a), metrics.total_tokens(b)),
        baseline_recovery_steps=recovery[0],
        candidate_recovery_steps=recovery[1],
        recovery_step_ratio=metrics.recovery_ratio(*recovery),
        warnings=_caveats(a, b),
    )


def _caveats(a: Run, b: Run) -> list[GateFinding]:
    found = []
    if redacted_unalike((a, b)):
        found.append(
            ("redaction", "The runs were not redacted with one fingerprint key, so values were not compared.")
        )
    elif a.prompt and b.prompt and a.task != b.task:
        found.append(("task", "The runs are of different tasks or prompts."))
    for side, run in (("baseline", a), ("candidate", b)):
        if not run.steps:
            found.append(("no_steps", f"The {side} has no steps."))
        if any(call.arguments is None for call in run.tool_calls):
            found.append(
                ("no_arguments", f"Some of the {side}'s arguments were not captured, so not compared.")
            )
        if run.incomplete:
            found.append(("incomplete", f"The {side} is incomplete: {'; '.join(run.incomplete)}."))
    return [GateFinding(code, message, "soft") for code, message in found]
