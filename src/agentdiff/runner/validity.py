"""What git says about whether two refs are measured alike, and what changed between them."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from agentdiff.diff.report import ChangedFile, Note
from agentdiff.model.errors import AgentdiffError
from agentdiff.model.numbers import some
from agentdiff.project.git import empty_tree, git
from agentdiff.runner.checkout.install import upwards
from agentdiff.runner.plan import Plan, listed

_EVALUATORS = (
    "evals/**",
    "agent/**/sandbox.{ts,tsx,mts,js,mjs,cjs}",
    "agent/**/sandbox/**",
    "sandbox.{json,toml,yaml,yml}",
    "sandbox.config.*",
)
_MANIFESTS = ("pyproject.toml", "requirements*.txt", "package.json", "*.lock", "*-lock.{json,yaml}")


def evaluator_notes(plan: Plan, harness_paths: Sequence[str]) -> list[Note]:
    """A confounding note, if the files that do the measuring differ between the refs."""
    patterns = [plan.app_dir / pattern for pattern in (*_EVALUATORS, *harness_paths)]
    for pattern in listed(plan.request.validity_path):
        # From the repository's root, as in diff0, or from the app directory, as `evals/**` is.
        readings = [Path(pattern), plan.app_dir / pattern]
        if not any(
            _differing(plan, readings, since=empty_tree(plan.repository), until=side.commit)
            for side in plan.sides
        ):
            raise AgentdiffError(f"--validity-path '{pattern}' matches no file at either ref")
        patterns += readings
    if changed := _differing(plan, patterns, since=plan.base.commit, until=plan.head.commit):
        summary = f"Evaluator files differ between the refs: {some(changed)}."
        return [Note(kind="evaluator", summary=summary, confounds=True)]
    return []


def uninstalled_notes(plan: Plan) -> list[Note]:
    """For two refs that both ran on the user's own packages: a note, if they declare different ones."""
    folders = upwards(plan.repository / plan.app_dir, plan.repository)
    patterns = [folder / name for folder in folders for name in _MANIFESTS]
    if changed := _differing(plan, patterns, since=plan.base.commit, until=plan.head.commit):
        summary = f"Both refs ran on the packages already installed, though {some(changed)} changed."
        return [Note(kind="environment", summary=summary)]
    return []


def changed_files(plan: Plan) -> tuple[ChangedFile, ...]:
    listing = git(
        "diff-tree", "-r", "-z", "--numstat", plan.base.commit, plan.head.commit, cwd=plan.repository
    )
    rows = (os.fsencode(row).decode(errors="replace").split("\t", 2) for row in listing.split("\0")[:-1])
    return tuple(
        ChangedFile(path=path)
        if added == "-"
        else ChangedFile(path=path, added=int(added), removed=int(removed))
        for added, removed, path in rows
    )


def _differing(plan: Plan, patterns: Iterable[Path], *, since: str, until: str) -> list[str]:
    paths = (Path(os.path.normpath(plan.repository / pattern)) for pattern in patterns)
    inside = (
        str(path.relative_to(plan.repository)) for path in paths if path.is_relative_to(plan.repository)
    )
    specs = [f":(glob){glob}" for pattern in inside for glob in _without_braces(pattern)]
    if not specs:
        return []
    options = ("--name-only", "-z", "--no-renames", "--no-relative")
    listing = git("diff", *options, since, until, "--", *specs, cwd=plan.repository)
    return os.fsencode(listing).decode(errors="replace").split("\0")[:-1]


def _without_braces(pattern: str) -> Iterator[str]:
    """`*.{ts,js}` as `*.ts` and `*.js`, because git's globs have no braces."""
    if (found := re.search(r"\{([^{}]*,[^{}]*)\}", pattern)) is None:
        yield pattern
        return
    for choice in found[1].split(","):
        yield from _without_braces(pattern[: found.start()] + choice + pattern[found.end() :])
