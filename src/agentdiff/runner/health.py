"""Tells a repeat whose evals failed, which is evidence, from one that crashed or timed out."""

import re
import signal
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from agentdiff.diff.report import Note
from agentdiff.model.conventions import PROXY_SCOPE
from agentdiff.model.run import Run
from agentdiff.runner.plan import Side

FaultKind = Literal["crash", "timeout", "no_spans"]

# How an uncaught error ends the output of Python (see sitecustomize.py), Node, Go and Java. A failed
# assertion is a failed eval.
_UNCAUGHT = re.compile(
    r"^agentdiff: uncaught \w+(?:\n.*){0,5}\Z"
    r"|\A(?![\s\S]*AssertionError)[\s\S]*^Node\.js v[\d.]+\Z"
    r"|^goroutine \d+ \[running\]"
    r'|^Exception in thread "main" (?!java\.lang\.AssertionError)',
    re.MULTILINE,
)
# A harness may log the error that failed an eval, so this is a crash only if no eval failed.
_TRACEBACK = re.compile(r"\A(?![\s\S]*AssertionError)[\s\S]*Traceback \(most recent call last\)")
# What a shell exits with when its command dies of SIGILL, SIGABRT, SIGBUS, SIGKILL, SIGSEGV or SIGTERM.
_DIED_IN_SHELL = (132, 134, 135, 137, 139, 143)


@dataclass(frozen=True)
class Fault:
    kind: FaultKind
    detail: str
    """Completes "the repeat ...". It is published, so it quotes nothing from the log."""


@dataclass(frozen=True, kw_only=True)
class RepeatResult:
    side: Side
    repeat: str
    tasks: tuple[str, ...]
    """The patterns that selected its tasks. Empty means every task."""
    runs: Sequence[Run]
    """The runs that count in the comparison."""
    exported: Sequence[Run] = ()
    """Every run that it made, including those that were cut off or not selected."""
    seconds: float = 0
    exit_status: int | None
    """None after a timeout or an interruption."""
    logs: Sequence[Path] = ()
    fault: Fault | None = None
    known_healthy: bool = False
    """Whether the harness has confirmed that the command did not crash."""
    notes: Sequence[str] = ()
    by_proxy: bool = False
    """Whether its runs were taken from the proxy. For a cached repeat, see `came_from_proxy`."""
    had_proxy: bool = True
    """Whether the proxy would have stood in for missing spans."""
    saved_usd: float = 0
    """The part of the cost of its runs that was not paid, because the responses were replayed."""
    is_over_spend: bool = False
    """Whether it was stopped because a request would have exceeded --max-spend."""

    @property
    def came_from_proxy(self) -> bool:
        return self.by_proxy or any(PROXY_SCOPE in run.instrumentation for run in self.runs)

    @property
    def evals_failed(self) -> bool:
        return any(run.passed is False for run in self.runs)


def diagnose(status: int, stderr: str, *, crashed: bool | None, runs: Sequence[Run]) -> Fault | None:
    """The fault of a repeat that ended by itself. `crashed` is the harness's own opinion."""
    if status < 0 or status in _DIED_IN_SHELL:
        number = -status if status < 0 else status - 128
        return Fault("crash", f"was killed by signal {number} ({signal.strsignal(number)})")
    unexplained = _TRACEBACK.search(stderr) and not any(run.passed is False for run in runs)
    if crashed or (crashed is None and status != 0 and (not runs or unexplained or _UNCAUGHT.search(stderr))):
        return Fault("crash", f"crashed with exit status {status}" + ("" if runs else ", and sent no runs"))
    return None if runs else Fault("no_spans", "sent no spans of a model request, tool call or agent")


def may_be_untraced(result: RepeatResult, stderr: str) -> bool:
    """Whether a repeat with no runs could be a healthy one of an agent that exports no spans."""
    return not result.exported and result.exit_status in (0, 1) and not _UNCAUGHT.search(stderr)


def with_early_exits(results: Sequence[RepeatResult]) -> list[RepeatResult]:
    """Mark as crashed each repeat that exited non-zero short of the runs that others like it made.

    Exit status 1 after a failed eval is left alone: that is a harness told to stop at the first failure.
    """
    marked = []
    for result in results:
        alike = [other for other in results if other.tasks == result.tasks]
        if result.evals_failed:
            alike = [other for other in alike if other.side == result.side and result.exit_status != 1]
        most = max((len(other.runs) for other in alike), default=0)
        if result.exit_status and not (result.fault or result.known_healthy) and len(result.runs) < most:
            detail = f"exited with status {result.exit_status} after {len(result.runs)} of {most} runs"
            result = replace(result, fault=Fault("crash", detail))
        marked.append(result)
    return marked


def health_notes(results: Sequence[RepeatResult]) -> list[Note]:
    totals = Counter(result.side.name for result in results)
    faults = Counter((result.side.name, result.fault) for result in results if result.fault)
    notes = [
        Note(
            kind=fault.kind,
            summary=f"{count} of {totals[side]} repeats at {side} {fault.detail}.",
            forbids_green=True,
        )
        for (side, fault), count in faults.items()
    ]
    unexplained = Counter(
        result.side.name
        for result in results
        if result.exit_status and not (result.fault or result.evals_failed)
    )
    for side, count in unexplained.items():
        summary = (
            f"The command exited non-zero in {count} of {totals[side]} repeats at {side}, yet no run is "
            "marked as failed. Tag outcomes with agentdiff.passed, or join them with --results."
        )
        only_at_head = "base" not in unexplained
        notes.append(Note(kind="exit_status", summary=summary, forbids_green=only_at_head))
    remarks = dict.fromkeys(line for result in results for line in result.notes)
    return [*notes, *(Note(kind="harness", summary=line) for line in remarks)]
