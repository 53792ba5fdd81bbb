"""One evaluation of the working tree, and its text and JSON forms."""

import json
from dataclasses import dataclass
from pathlib import Path

from agentdiff.model.errors import AgentdiffError
from agentdiff.model.text import one_line
from agentdiff.project.git import empty_tree, is_repository, merge_base, resolve_commit
from agentdiff.project.measure import Change, change_since
from agentdiff.runner.harnesses.git_diff.limits import NAME, Assertion, Limits


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    base: str
    change: Change
    assertions: list[Assertion]

    @property
    def passed(self) -> bool:
        return all(assertion.passed for assertion in self.assertions)

    def as_json(self) -> str:
        files = self.change.files
        document = {
            "name": NAME,
            "status": "passed" if self.passed else "failed",
            "metrics": {
                **self.change.metrics,
                "changed_files": [file.path for file in files],
                "file_metrics": {file.path: {"added": file.added, "removed": file.removed} for file in files},
            },
            "assertions": {
                each.name: {"expected": each.expected, "actual": each.actual, "passed": each.passed}
                for each in self.assertions
            },
            "base_commit": self.base,
        }
        return json.dumps(document, indent=2)

    def as_text(self) -> str:
        metrics = self.change.metrics
        lines = [f"Changes since {self.base[:12]}"]
        lines += [
            f"  {f'+{file.added}':>7} {f'-{file.removed}':>7}  {one_line(file.path)}"
            for file in self.change.files
        ]
        lines += ["", *(f"{name:<15} {round(value, 4)}" for name, value in metrics.items())]
        if self.assertions:
            lines.append("")
        lines += [
            f"passed  {each.name} ({each.expected})" if each.passed else f"FAILED  {each.violation}"
            for each in self.assertions
        ]
        return "\n".join(lines)


def evaluate(base: str, limits: Limits, cwd: Path) -> Evaluation:
    start = _starting_point(base, cwd)
    change = change_since(start, cwd)
    return Evaluation(base=start, change=change, assertions=limits.applied_to(change.metrics))


def _starting_point(base: str, cwd: Path) -> str:
    """Where this branch left `base`, so that what others have added to `base` since is not counted."""
    if not is_repository(cwd):
        raise AgentdiffError(f"{cwd} is not in a git repository, so there is no change to measure")
    if (commit := resolve_commit(base, cwd)) is None:
        if base == "HEAD":
            return empty_tree(cwd)
        raise AgentdiffError(f"git knows no commit '{base}'. In CI, check out with fetch-depth: 0.")
    return merge_base(commit, "HEAD", cwd)
