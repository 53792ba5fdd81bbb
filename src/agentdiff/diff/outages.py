"""Runs that a model provider's rate limit or outage ended. They say nothing about the agent."""

from collections import Counter
from collections.abc import Iterator, Sequence

from agentdiff.diff.report import Note
from agentdiff.model.numbers import plural, some
from agentdiff.model.run import Run, is_provider_fault

_ENOUGH_TO_HIDE_A_CHANGE = 0.1


def provider_fault(run: Run) -> int | None:
    """The status that failed the run: it did not pass, and its last model request got no answer."""
    if run.passed:
        return None
    if is_provider_fault(run.status_code):
        return run.status_code
    if run.passed is None and run.error is None:
        return None
    last = next((step for step in reversed(run.steps) if step.kind == "llm"), None)
    return last.status_code if last and is_provider_fault(last.status_code) else None


def without_outages(runs: Sequence[Run]) -> tuple[Sequence[Run], list[Run]]:
    """The runs to compare, and those that the provider failed."""
    failed = [run for run in runs if provider_fault(run)]
    return ([run for run in runs if not provider_fault(run)] if failed else runs), failed


def outage_notes(side: str, kept: Sequence[Run], failed: Sequence[Run]) -> Iterator[Note]:
    if not failed:
        return
    total, statuses = len(kept) + len(failed), Counter(map(provider_fault, failed))
    lost = {run.task for run in failed} - {run.task for run in kept}
    answers = some([f"HTTP {status}" for status, _ in statuses.most_common()])
    yield Note(
        kind="provider",
        summary=f"{len(failed)} of {plural(total, 'run')} of {side} failed because the model provider "
        f"answered {answers}. They are left out of every figure.",
        forbids_green=bool(lost) or len(failed) >= _ENOUGH_TO_HIDE_A_CHANGE * total,
        tasks=tuple(sorted(lost)),
    )
