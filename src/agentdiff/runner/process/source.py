"""Decides, repeat by repeat, whether an agent's runs come from its own spans or from the proxy."""

from collections.abc import Hashable
from pathlib import Path
from typing import Literal

from agentdiff.capture.modes import CaptureMode
from agentdiff.project.git import GitError, git

Source = Literal["spans", "proxy", "either"]
"""With `either`, the proxy listens, and what it hears is kept only if the agent exports no run."""


_TRACING_IMPORT = (
    r"""(^ *(import|from) +|(from +|require\(|import +)["']@?)"""
    r"(opentelemetry|openinference|logfire|traceloop|phoenix\.otel|langfuse|vercel/otel)"
)


def imports_tracing(commit: str, repository: Path) -> bool:
    """Whether any Python or JavaScript file of the commit imports a tracing library."""
    try:
        git("grep", "-qIE", _TRACING_IMPORT, commit, "--", "*.py", "*.*js", "*.*ts", cwd=repository)
    except GitError:
        return False
    return True


class SourceChoice:
    """A side is any value that names one version of the agent. All sides end up with the same source."""

    def __init__(self, mode: CaptureMode, *, expects_spans: bool = False) -> None:
        self.uses_proxy = mode == "proxy"
        self._is_open = mode == "auto"
        self._expects_spans = expects_spans
        self._traced: set[Hashable] = set()

    @property
    def overrode_spans(self) -> bool:
        """Whether `auto` chose the proxy although some side exports spans."""
        return self._is_open and self.uses_proxy and bool(self._traced)

    def source_for(self, side: Hashable) -> Source:
        if self.uses_proxy:
            return "proxy"
        return "either" if self._is_open and not self._expects_spans and side not in self._traced else "spans"

    def saw_spans(self, side: Hashable) -> None:
        self._traced.add(side)

    def saw_only_requests(self) -> None:
        self.uses_proxy = True

    def saw_stored_requests(self) -> None:
        """A cached repeat came from the proxy, which settles the matter unless the code looks traced."""
        self.uses_proxy |= self._is_open and not self._expects_spans

    def should_retry(self, side: Hashable) -> bool:
        """Say that a repeat without the proxy exported no run. Returns whether to try again with it."""
        if self._is_open and side not in self._traced:
            self._expects_spans = False
            return True
        return False
