"""Temporary git worktrees: made, reset, and removed, even those of an invocation that was killed."""

import fcntl
import os
import re
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from agentdiff.project.git import git
from agentdiff.runner.checkout.submodules import check_out_submodules

_PREFIX = "agentdiff-run-"
_LOCK = "in-use"
# A hook is the user's own code, and could take any time or change any file.
_NO_HOOKS = ("-c", f"core.hooksPath={os.devnull}")


class Worktree:
    """`commit`, checked out at `root`. It lasts as long as the `scratch_area` that `root` is in."""

    def __init__(self, repository: Path, commit: str, root: Path) -> None:
        self.root = root
        self.missing_submodules: list[str] = []
        self._repository, self._commit = repository, commit
        self._kept: list[str] = []
        git(*_NO_HOOKS, "worktree", "add", "--detach", "--no-checkout", str(root), commit, cwd=repository)
        admin = root / (root / ".git").read_text().removeprefix("gitdir:").strip()
        # Spelled out, because inside a git hook the inherited values name the user's own tree and index.
        self._env = {
            "GIT_DIR": str(admin),
            "GIT_WORK_TREE": str(root),
            "GIT_INDEX_FILE": str(admin / "index"),
            "GIT_TERMINAL_PROMPT": "0",
        }
        self.reset()

    def untracked(self) -> list[str]:
        return self._git("ls-files", "-z", "--others", "--directory").split("\0")[:-1]

    def keep_untracked(self) -> None:
        """Let what is here now, such as installed dependencies, outlive every reset."""
        self._kept = self.untracked()

    def reset(self) -> None:
        # Not `git reset`, which would move the branch if the agent has switched to one.
        self._git("checkout", "--quiet", "--force", "--detach", self._commit)
        patterns = ("/" + re.sub(r"[\\*?\[ ]", r"\\\g<0>", path) for path in self._kept)
        self._git("clean", "-ffdxq", *(f"--exclude={pattern}" for pattern in patterns))
        self.missing_submodules = check_out_submodules(self._git, self.root, self._repository)

    def _git(self, *arguments: str) -> str:
        return git(*_NO_HOOKS, *arguments, cwd=self.root, env=self._env)


@contextmanager
def scratch_area(repository: Path) -> Iterator[Path]:
    """A private directory for worktrees. Afterwards it is gone, and so is git's record of them."""
    records = repository / git("rev-parse", "--git-common-dir", cwd=repository) / "worktrees"
    for area in {area for _, area in _areas(records) if _is_abandoned(area)}:
        _remove(area, records)
    area = Path(tempfile.mkdtemp(prefix=_PREFIX)).resolve()
    try:
        with (area / _LOCK).open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield area
    finally:
        _remove(area, records)


def _areas(records: Path) -> Iterator[tuple[Path, Path]]:
    """git's record of each worktree in a scratch area, with that area. `root` is AREA/NAME/REPOSITORY."""
    for pointer in records.glob("*/gitdir"):
        with suppress(FileNotFoundError):
            area = (pointer.parent / pointer.read_text().strip()).resolve().parent.parent.parent
            if area.name.startswith(_PREFIX):
                yield pointer.parent, area


def _is_abandoned(area: Path) -> bool:
    try:
        with (area / _LOCK).open() as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        return not area.exists()
    return True


def _remove(area: Path, records: Path) -> None:
    # Without `git worktree remove`: a second Ctrl-C would kill that process, and it refuses submodules.
    owned = [record for record, owner in _areas(records) if owner == area]
    shutil.rmtree(area, ignore_errors=True)
    for folder, subfolders, _ in os.walk(area):
        for path in (Path(folder, name) for name in subfolders):
            if not path.is_symlink():
                with suppress(OSError):
                    path.chmod(stat.S_IRWXU)
    for path in (area, *owned):
        shutil.rmtree(path, ignore_errors=True)
