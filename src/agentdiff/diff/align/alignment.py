"""Aligns two runs step by step: which steps match, which changed, and which only one of them took."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from agentdiff.diff.align.changes import Change, changes_between, incidental, text_changes
from agentdiff.diff.align.fork import ForkPoint, fork_at, fork_of
from agentdiff.diff.align.options import Options
from agentdiff.diff.align.pairing import Pairing, pair_up
from agentdiff.diff.align.rows import AlignedStep, Status, number_of
from agentdiff.diff.align.weights import weights_of
from agentdiff.model.errors import AgentdiffError
from agentdiff.model.run import Run, Step, redacted_unalike
from agentdiff.model.tree import TreeStep, tree_of

MOST_STEPS = 10_000
"""The limit for each run, after their common beginning. The work grows with the product of the lengths."""


class Alignment(Struct, kw_only=True, frozen=True):
    """The steps of two runs side by side, and the point where they part."""

    run_id_a: str
    run_id_b: str
    steps: tuple[AlignedStep, ...]
    fork_point: ForkPoint | None
    judge: str
    """What measured the similarity of texts."""

    @property
    def has_regression(self) -> bool:
        """Whether the runs fork."""
        return self.fork_point is not None

    @property
    def summary(self) -> dict[str, Any]:
        counts = Counter(step.status for step in self.steps)
        fork = self.fork_point
        return {
            "total_steps": len(self.steps),
            "matched": counts["match"],
            "changed": counts["changed"],
            "added": counts["added"],
            "removed": counts["removed"],
            "similarity_pct": round(100 * counts["match"] / len(self.steps), 1) if self.steps else None,
            "has_regression": self.has_regression,
            "fork_step": fork and (fork.step_a or fork.step_b),
        }


def align(a: Run, b: Run, options: Options | None = None) -> Alignment:
    options = options or Options()
    return align_trees(a, b, (tree_of(a, options.rules), tree_of(b, options.rules)), options)


def align_trees(a: Run, b: Run, trees: tuple[list[TreeStep], list[TreeStep]], options: Options) -> Alignment:
    if redacted_unalike((a, b)):
        a, b = _without_content(a), _without_content(b)
        trees = tree_of(a), tree_of(b)
    rows = list(_siblings(*trees, options))
    rows += _answers(a, b, options)
    fork = fork_of(rows, actions_first=options.actions_first)
    if options.fork_at:
        rows, fork = fork_at(rows, *options.fork_at, otherwise=fork)
    return Alignment(
        run_id_a=a.run_id or a.key,
        run_id_b=b.run_id or b.key,
        steps=tuple(rows),
        fork_point=fork,
        judge=options.measure.name,
    )


def _without_content(run: Run) -> Run:
    """The run as if no arguments, results or prompts had been captured."""
    steps = [replace(step, arguments=None, output=None, error=None, system_prompt=None) for step in run.steps]
    return replace(run, steps=steps, prompt=None, output=None)


def _siblings(left: list[TreeStep], right: list[TreeStep], options: Options) -> Iterator[AlignedStep]:
    pairs = [
        (None if i is None else left[i], None if j is None else right[j])
        for i, j in _paired(left, right, options)
    ]
    both = [(a, b) for a, b in pairs if a and b]
    # Parallel calls may be paired in another order than they began in. Those are marked as moved.
    order_a, order_b = (
        sorted(both, key=lambda pair: pair[0].index),
        sorted(both, key=lambda pair: pair[1].index),
    )
    moved = {first[0] for first, second in zip(order_a, order_b, strict=True) if first != second}
    for a, b in pairs:
        if a and b:
            yield from _pair(a, b, options, moved=a in moved)
        elif a:
            yield from (_row("removed", node, None) for node in a.walk())
        elif b:
            yield from (_row("added", None, node) for node in b.walk())


def _paired(left: list[TreeStep], right: list[TreeStep], options: Options) -> Pairing:
    same = 0
    while same < min(len(left), len(right)) and left[same].content == right[same].content:
        same += 1
    rest = [left[same:], right[same:]]
    pairing: Pairing = [(position, position) for position in range(same)]
    if not all(rest):
        return [
            *pairing,
            *((i, None) for i in range(same, len(left))),
            *((None, j) for j in range(same, len(right))),
        ]
    if (longest := max(map(len, rest))) > MOST_STEPS:
        raise AgentdiffError(f"a run has {longest:,} steps left to align, and the limit is {MOST_STEPS:,}")
    weights = weights_of(rest[0], rest[1], options.measure)
    groups = ([node.step.parallel for node in side] for side in rest)
    return pairing + [
        (None if i is None else i + same, None if j is None else j + same)
        for i, j in pair_up(weights, *groups)
    ]


def _pair(a: TreeStep, b: TreeStep, options: Options, *, moved: bool) -> list[AlignedStep]:
    inside = list(_siblings(a.children, b.children, options)) if a.children or b.children else []
    changes = [] if a.content == b.content else changes_between(a, b, options.measure)
    if any(row.forks for row in inside):
        # The step is listed before those inside it, but it ended after them: they are the cause.
        changes = [incidental(change) if change.part in ("result", "error") else change for change in changes]
    status, rating = _rated(changes, options)
    return [_row(status, a, b, moved=moved, **rating), *inside]


def _rated(changes: list[Change], options: Options) -> tuple[Status, dict[str, Any]]:
    """A step is as alike as its least alike part, so that a long argument cannot hide a short one."""
    alike = min((change.similarity for change in changes), default=1.0)
    forks = any(change.similarity < options.fork_threshold and not change.incidental for change in changes)
    status: Status = "match" if alike >= options.match_threshold else "changed"
    return status, {"similarity": alike, "forks": forks, "changes": tuple(changes)}


def _row(status: Status, a: TreeStep | None, b: TreeStep | None, **rating: Any) -> AlignedStep:
    node = b or a
    assert node is not None
    return AlignedStep(
        status=status,
        kind=node.step.kind,
        name=node.step.name,
        depth=node.depth,
        index_a=a.index if a else None,
        index_b=b.index if b else None,
        step_a=number_of(a.step, a.index) if a else None,
        step_b=number_of(b.step, b.index) if b else None,
        baseline_step=a.step if a else None,
        candidate_step=b.step if b else None,
        **rating,
    )


def _answers(a: Run, b: Run, options: Options) -> list[AlignedStep]:
    """A row for the final answers, unless they only repeat the last step."""
    if a.output is None or b.output is None or all(_ends_with_answer(run) for run in (a, b)):
        return []
    status, rating = _rated(list(text_changes("text", a.output, b.output, (a, b), options.measure)), options)
    before, after = (Step(kind="other", name="", output=run.output) for run in (a, b))
    return [
        AlignedStep(
            status=status, kind="answer", name="", baseline_step=before, candidate_step=after, **rating
        )
    ]


def _ends_with_answer(run: Run) -> bool:
    return bool(run.steps) and (run.output or "") in (run.steps[-1].output or "")
