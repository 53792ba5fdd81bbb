"""Asks git what differs between two refs."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from agentdiff.diff.report import ChangedFile, Note
from agentdiff.model.numbers import some
from agentdiff.project.git import git
from agentdiff.runner.checkout.install import upwards
from agentdiff.runner.plan import Plan

_MANIFESTS = ("pyproject.toml", "requirements*.txt", "package.json", "*.lock", "*-lock.{json,yaml}")


class Difference(NamedTuple):
    """A file as the second of two commits has it. The mode and the blob are zeros if it has none."""

    path: str
    mode: str
    blob: str


def differences(repository: Path, patterns: Iterable[Path], one: str, other: str) -> list[Difference]:
    """The files that match a glob and differ between two commits or trees."""
    paths = (Path(os.path.normpath(repository / pattern)) for pattern in patterns)
    inside = (str(path.relative_to(repository)) for path in paths if path.is_relative_to(repository))
    specs = [f":(glob){glob}" for pattern in inside for glob in _without_braces(pattern)]
    if not specs:
        return []
    fields = git("diff-tree", "-r", "-z", "--no-renames", one, other, "--", *specs, cwd=repository).split(
        "\0"
    )
    entries = zip((entry.split() for entry in fields[:-1:2]), fields[1::2], strict=True)
    return [Difference(path, mode, blob) for (_, mode, _, blob, _), path in entries]


def uninstalled_notes(plan: Plan) -> list[Note]:
    """For two refs that both ran on the user's own packages: a note, if they declare different ones."""
    folders = upwards(plan.repository / plan.app_dir, plan.repository)
    patterns = [folder / name for folder in folders for name in _MANIFESTS]
    if changes := differences(plan.repository, patterns, plan.base.commit, plan.head.commit):
        names = some([os.fsencode(change.path).decode(errors="replace") for change in changes])
        summary = f"Both refs ran on the packages already installed, though {names} changed."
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


def _without_braces(pattern: str) -> Iterator[str]:
    """`*.{ts,js}` as `*.ts` and `*.js`, because git's globs have no braces."""
    if (found := re.search(r"\{([^{}]*,[^{}]*)\}", pattern)) is None:
        yield pattern
        return
    for choice in found[1].split(","):
        yield from _without_braces(pattern[: found.start()] + choice + pattern[found.end() :])
