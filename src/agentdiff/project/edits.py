"""Reads the git diff of two refs, so that a changed prompt or result can be traced to a line."""

import os
import re
from collections import deque
from collections.abc import Iterator
from itertools import groupby, islice
from pathlib import Path

from agentdiff.model.edits import Hunk
from agentdiff.project.git import GitError, git, project_root, tree_of

_CONTEXT = 15
_MOST_HUNKS = 5000
_HASH = re.compile(r"(?:.*@)?(?:dirty-)?[0-9a-f]{7,64}")
_HEADER = re.compile(r"@@ -\S+ \+(\d+)\S* @@ ?(.*)")
_GENERATED = ("*.lock", "*-lock.json", "*-lock.yaml", "*.min.js", "*.map", "*.svg")


def hunks_between(base: str, head: str, cwd: Path | None = None) -> list[Hunk]:
    """Empty unless both refs are hashes that this repository has. A branch may have moved since the runs."""
    if not _HASH.fullmatch(base) or not _HASH.fullmatch(head):
        return []
    try:
        # Files above the threshold count as binary, and so have no lines.
        patch = git(
            *("-c", "core.bigFileThreshold=512k", "-c", "core.quotePath=false"),
            *("diff-tree", "-r", "-M", f"-U{_CONTEXT}", "--no-prefix", "--end-of-options"),
            *(tree_of(base), tree_of(head), "--", *(f":(exclude){pattern}" for pattern in _GENERATED)),
            cwd=project_root(cwd),
        )
    except GitError:
        return []
    files = re.split(r"^diff --git .*\n", os.fsencode(patch).decode(errors="replace"), flags=re.MULTILINE)
    return list(islice((hunk for file in files for hunk in _hunks_of(file)), _MOST_HUNKS))


def _hunks_of(file: str) -> Iterator[Hunk]:
    opening, *sections = re.split(r"^(?=@@ )", file, flags=re.MULTILINE)
    names = [
        name
        for name in re.findall(r"^(?:---|\+\+\+) (.*?)\t?$", opening, re.MULTILINE)
        if name != "/dev/null"
    ]
    for section in sections:
        first, *lines = section.split("\n")
        header = _HEADER.match(first)
        assert header is not None
        number, above = max(int(header[1]), 1), deque[str](maxlen=_CONTEXT)
        kept = (line.removesuffix("\r") for line in lines if not line.startswith("\\"))
        for changed, group in groupby(kept, key=lambda line: line.startswith(("+", "-"))):
            own = list(group)
            if changed:
                removed, added = ([line[1:] for line in own if line[0] == sign] for sign in "-+")
                yield Hunk(
                    path=names[-1], line=number, removed=removed, added=added, context=[header[2], *above]
                )
            at_head = [line[1:] for line in own if not line.startswith("-")]
            above.extend(at_head)
            number += len(at_head)
