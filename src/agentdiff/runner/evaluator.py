"""The evaluator files: those that measure the agent, as opposed to those that make it.

`EvaluatorFiles.laid_over` gives a side that runs one commit's agent under another commit's evaluator.
"""

import json
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Protocol, runtime_checkable

from agentdiff.model.errors import AgentdiffError
from agentdiff.project.git import GitError, commit_entries, empty_tree, git
from agentdiff.runner.plan import Plan, Side, listed
from agentdiff.runner.process.harness import Harness
from agentdiff.runner.validity import Difference, differences

_USUAL_PATHS = (
    "evals/**",
    "agent/**/sandbox.{ts,tsx,mts,js,mjs,cjs}",
    "agent/**/sandbox/**",
    "sandbox.{json,toml,yaml,yml}",
    "sandbox.config.*",
)


@runtime_checkable
class KnowsTheAgent(Protocol):
    """A harness that can say which files hold the agent, even if they lie among the evaluator's."""

    @property
    def agent_paths(self) -> Sequence[str]:
        """Globs, relative to the app directory. Each ref keeps its own copy of these files."""


@runtime_checkable
class SharesFiles(Protocol):
    """A harness with files that hold both the agent and its tests."""

    @property
    def shared_paths(self) -> Sequence[str]:
        """Globs, relative to the app directory."""

    def with_tests_of(self, own: str, other: str) -> object | None:
        """The content of `own` with the tests of `other`, or None if they have the same tests."""


class EvaluatorFiles:
    def __init__(self, plan: Plan, harness: Harness) -> None:
        self._repository, self._harness = plan.repository, harness
        self._patterns = [plan.app_dir / pattern for pattern in (*_USUAL_PATHS, *harness.evaluator_paths)]
        self._patterns += _named_by_the_user(plan)
        agent = harness.agent_paths if isinstance(harness, KnowsTheAgent) else ()
        shared = harness.shared_paths if isinstance(harness, SharesFiles) else ()
        self._agent = [plan.app_dir / pattern for pattern in (*agent, *shared)]
        self._shared = [plan.app_dir / pattern for pattern in shared]

    def differing(self, one: str, other: str) -> list[str]:
        """The paths of the evaluator files that differ between two commits."""
        return [os.fsencode(change.path).decode(errors="replace") for change in self._changes(one, other)]

    def laid_over(self, side: Side, source: str) -> Side:
        """`side` with the evaluator files of the commit `source`. Its runs keep the same ref."""
        if not (changes := self._changes(side.commit, source)):
            return side
        # Removals come first, so that a file can take the place of a directory.
        entries = [(c.path, c.mode, c.blob) for c in sorted(changes, key=lambda c: c.mode)]
        return replace(side, commit=commit_entries(side.commit, entries, self._repository))

    def _changes(self, own: str, source: str) -> list[Difference]:
        """What turns the evaluator of `own` into that of `source`."""
        agent = differences(self._repository, self._agent, own, source)
        changes = [c for c in differences(self._repository, self._patterns, own, source) if c not in agent]
        shared = differences(self._repository, self._shared, own, source)
        return [*changes, *filter(None, (self._merged(change, own) for change in shared))]

    def _merged(self, change: Difference, own: str) -> Difference | None:
        assert isinstance(self._harness, SharesFiles)
        try:
            texts = [
                git("cat-file", "blob", name, cwd=self._repository)
                for name in (f"{own}:{change.path}", change.blob)
            ]
        except GitError:
            # Only one of the commits has the file.
            return None
        if (content := self._harness.with_tests_of(*texts)) is None:
            return None
        # JSON is YAML too, so this suits a file of either kind.
        text = json.dumps(content, default=str)
        return change._replace(blob=git("hash-object", "-w", "--stdin", cwd=self._repository, stdin=text))


def _named_by_the_user(plan: Plan) -> list[Path]:
    patterns = []
    for pattern in listed(plan.request.validity_path):
        # diff0 reads these from the repository's root, and `evals/**` is read from the app directory.
        readings = [Path(pattern), plan.app_dir / pattern]
        nothing = empty_tree(plan.repository)
        if not any(differences(plan.repository, readings, nothing, side.commit) for side in plan.sides):
            raise AgentdiffError(f"--validity-path '{pattern}' matches no file at either ref")
        patterns += readings
    return patterns
