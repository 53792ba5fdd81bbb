"""The numbers that sum up a pair of runs, as agent-trajectory-diff defines them."""

from collections.abc import Hashable, Iterable, Sequence

from rapidfuzz.distance import LCSseq

from agentdiff.model import Run, Step
from agentdiff.trajectory.rows import AlignedStep
from agentdiff.trajectory.tree import canonical


def divergence(
    a: Run, b: Run, orders: tuple[Iterable[Step], Iterable[Step]], *, strict: bool = False
) -> float:
    """One minus the share of steps in the longest common subsequence. `orders` are the steps of each."""
    # In a trace the name of a request is its model, and to swap the model is not to take another path.
    by_model = not (a.instrumentation or b.instrumentation)
    captured = all(any(step.arguments is not None for step in run.steps) for run in (a, b))

    def signature(step: Step) -> Hashable:
        name = step.name if by_model or step.kind != "llm" else ""
        if not captured or not step.arguments:
            return step.kind, name
        if strict:
            return step.kind, name, canonical(step.arguments)
        return step.kind, name, frozenset(step.arguments if isinstance(step.arguments, dict) else ())

    numbers: dict[Hashable, int] = {}
    left, right = ([numbers.setdefault(signature(step), len(numbers)) for step in steps] for steps in orders)
    total = len(left) + len(right)
    return (total - 2 * LCSseq.similarity(left, right)) / total if total else 0.0


def wasted_effort(run: Run) -> float:
    """The share of steps that failed, or were retried or abandoned."""
    return sum(step.is_error for step in run.steps) / len(run.steps) if run.steps else 0.0


def recovery_steps(rows: Sequence[AlignedStep]) -> tuple[int, int]:
    """For each run, the good steps after a failure, up to the first that the other run takes too."""

    def spent(steps: Iterable[Step | None]) -> int:
        count, recovering = 0, False
        for step, row in zip(steps, rows, strict=True):
            if step is None or row.kind == "answer":
                continue
            count += recovering and not step.is_error
            recovering = step.is_error or (recovering and row.status in ("added", "removed"))
        return count

    return spent(row.baseline_step for row in rows), spent(row.candidate_step for row in rows)


def recovery_ratio(baseline: float, candidate: float) -> float:
    return candidate / baseline if baseline else float(candidate)


def change_pct(before: float | None, after: float | None) -> float | None:
    """None if either is unknown. Other tools write 0 for unknown, so a fall to 0 is no saving."""
    if before is None or after is None or (before and not after):
        return None
    if not before:
        return 100.0 if after else 0.0
    # Rounded, so that a rise of exactly the limit is not over it by the last bit of a float.
    return round(100 * (after - before) / before, 9)


def total_tokens(run: Run) -> int | None:
    known = [count for count in (run.input_tokens, run.output_tokens) if count is not None]
    return sum(known) if known else None
