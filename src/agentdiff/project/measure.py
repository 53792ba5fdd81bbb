"""The size and spread of a change. Standard library only: a suite's worker uses it too."""

import math
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from agentdiff.project.git import git, project_root, scratch_index


@dataclass(frozen=True)
class FileChange:
    path: str
    """From the repository's root. For a rename, the new name."""
    added: int
    removed: int


@dataclass(frozen=True)
class Change:
    files: tuple[FileChange, ...]

    @property
    def metrics(self) -> dict[str, float]:
        added, removed = sum(file.added for file in self.files), sum(file.removed for file in self.files)
        sizes = [size for file in self.files if (size := file.added + file.removed)]
        shares = [size / (added + removed) for size in sizes]
        return {
            "files_changed": len(self.files),
            "lines_added": added,
            "lines_removed": removed,
            "total_changes": added + removed,
            "change_entropy": 0.0 - math.fsum(share * math.log2(share) for share in shares),
        }


def change_since(base: str, cwd: Path) -> Change:
    """How the working tree differs from the commit or tree `base`, untracked files included."""
    root = project_root(cwd)
    with scratch_index(root) as env:
        # A plumbing command, so that the user's diff settings cannot change the counts.
        listing = git("diff-index", "--cached", "--numstat", "-z", "-M", "-l0", base, "--", cwd=root, env=env)
    return Change(tuple(sorted(_files(listing), key=lambda file: file.path)))


def restore(tree: str, cwd: Path) -> None:
    """Put the files back as they are in `tree`. Only for a checkout that is thrown away."""
    root = project_root(cwd)
    with scratch_index(root) as env:
        git("read-tree", "--reset", "-u", tree, cwd=root, env=env)


def _files(listing: str) -> Iterator[FileChange]:
    fields = iter(listing.split("\0")[:-1])
    for field in fields:
        added, removed, path = field.split("\t", 2)
        if not path:
            _, path = next(fields), next(fields)
        name = os.fsencode(path).decode(errors="backslashreplace")
        # A binary file has "-" for both counts.
        yield FileChange(name, 0, 0) if added == "-" else FileChange(name, int(added), int(removed))
