"""Commits as people know them: in git's order, with their subjects and branch names."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from agentdiff.project.git import GitError, git

_FORMAT = ("-z", "--no-show-signature", "--decorate=short", "--format=%H%n%P%n%an%n%D%n%s")
_HASH = re.compile(r"[0-9a-f]{7,64}")


class Commit(NamedTuple):
    hash: str
    parents: tuple[str, ...]
    author: str
    branches: tuple[str, ...]
    """The branches and tags that point at it."""
    subject: str


def commits_in(revisions: str, cwd: Path | None = None) -> list[Commit]:
    """The commits of a range such as `main~50..main`, parents before their children."""
    return _parsed(
        git("log", *_FORMAT, "--topo-order", "--reverse", "--end-of-options", revisions, "--", cwd=cwd)
    )


def commits_of(refs: Iterable[str], cwd: Path | None = None) -> dict[str, Commit]:
    """The commit of each stored ref that is a hash, with or without a label. Outside a repository, none."""
    hashes = {ref: name for ref in refs if _HASH.fullmatch(name := ref.rpartition("@")[2].lower())}
    if not hashes:
        return {}
    try:
        listed = "".join(f"{name}\n" for name in hashes.values())
        found = _parsed(
            git("log", *_FORMAT, "--no-walk", "--ignore-missing", "--stdin", cwd=cwd, stdin=listed)
        )
    except GitError:
        return {}
    by_start = {commit.hash[:size]: commit for size in set(map(len, hashes.values())) for commit in found}
    return {ref: by_start[name] for ref, name in hashes.items() if name in by_start}


def _parsed(listing: str) -> list[Commit]:
    commits = []
    for entry in filter(None, listing.encode(errors="replace").decode().split("\0")):
        name, parents, author, decorations, subject = entry.split("\n", 4)
        names = (each.removeprefix("HEAD -> ").removeprefix("tag: ") for each in decorations.split(", "))
        branches = tuple(
            each for each in names if each and each.rpartition("/")[2] not in ("HEAD", "grafted")
        )
        commits.append(Commit(name, tuple(parents.split()), author, branches, subject))
    return commits
