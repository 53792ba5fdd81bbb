"""Decides when a candidate run replaces the baseline file.

Many small changes may each pass while their sum would not. So the first automatic rotation keeps the
baseline that a person approved beside the file, as its anchor, and drift is measured from there.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from agentdiff.api.sources import runs_in
from agentdiff.diff.align.pair import PairComparison
from agentdiff.diff.gates.envelope import Policy
from agentdiff.importers.traces.baseline import baseline_text
from agentdiff.model.errors import AgentdiffError
from agentdiff.model.run import Run

Mode = Literal["manual", "auto", "staged"]


@dataclass(frozen=True, kw_only=True)
class Rotation:
    path: Path
    mode: Mode = "manual"
    by_hand: bool = False
    """Whether a person asked for the update, with `--update-baseline`."""
    max_drift: float = 0.05

    def __post_init__(self) -> None:
        if not 0 <= self.max_drift <= 1:
            raise AgentdiffError(f"max_drift must be from 0 to 1, not {self.max_drift}")

    @property
    def anchor(self) -> Path:
        return self.path.with_name(f"{self.path.name}.anchor")

    def approve(self, content: bytes) -> None:
        """Make `content` the baseline that drift is measured from."""
        _write(self.path, content)
        self.anchor.unlink(missing_ok=True)

    def establish(self, runs: Sequence[Run], source: Path | None) -> str:
        """Write the first baseline, which only a person may ask for."""
        if not self.by_hand:
            raise AgentdiffError(f"there is no baseline at {self.path}. Create it with --update-baseline")
        self.approve(source.read_bytes() if source else baseline_text(runs).encode())
        return f"{self.path} is the new baseline."

    def consider(self, report: PairComparison, policy: Policy, source: Path | None = None) -> str | None:
        """Rotate if the mode allows it, and say what was done. `source` is a file of the candidate alone."""
        if self.mode == "manual" and not self.by_hand:
            return None
        if not report.passed:
            return f"{self.path} is kept: the run did not pass. To accept it, delete that file first."
        if self.by_hand:
            self.approve(self._content(report, policy, source))
            return f"{self.path} is updated."
        approved = self.anchor if self.anchor.is_file() else self.path
        since = policy.check(runs_in(approved), report.candidate)
        drift = _drift(since)
        distance = f"drift from the approved baseline is {drift:.3f}"
        if self.mode == "staged" and (drift > self.max_drift or not since.passed):
            broken = [finding.message for finding in (*since.violations, *since.unjudged)]
            reason = f"{distance}, over max_drift of {self.max_drift:g}." if drift > self.max_drift else None
            return f"{self.path} is kept: {reason or 'against the approved baseline: ' + broken[0]}"
        content = self._content(report, policy, source)
        if approved == self.path:
            _write(self.anchor, self.path.read_bytes())
        _write(self.path, content)
        return f"{self.path} is updated; {distance}."

    def _content(self, report: PairComparison, policy: Policy, source: Path | None) -> bytes:
        runs = runs_in(self.path)
        if len(runs) > 1 and not policy.tolerances.strict:
            return baseline_text([*runs, report.candidate][-policy.tolerances.sample_runs :]).encode()
        return source.read_bytes() if source else baseline_text([report.candidate]).encode()


def _drift(report: PairComparison) -> float:
    """The divergence index, except that a call whose arguments changed counts as another step."""
    steps = len(report.baseline.steps) + len(report.candidate.steps)
    changed = sum(bool(row.changed_arguments) for row in report.alignment.steps)
    return min(report.trajectory_divergence_index + 2 * changed / max(steps, 1), 1.0)


def _write(path: Path, content: bytes) -> None:
    """An interrupted write must not cost the old baseline."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{os.getpid()}-{path.name}")
    partial.write_bytes(content)
    partial.replace(path)
