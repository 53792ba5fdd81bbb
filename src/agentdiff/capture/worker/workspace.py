"""Where an agent works on one task, and what it changed there."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from agentdiff.capture.worker.jobs import Assignment
from agentdiff.model.errors import AgentdiffError
from agentdiff.project.git import GitError, git, project_root, working_tree
from agentdiff.project.measure import change_since, restore


@contextmanager
def workspace_for(
    assignment: Assignment, scratch: Path, *, disposable: bool
) -> Iterator[tuple[Path, dict[str, float]]]:
    """The working directory for the block, and the metrics of the change, which are filled in after it."""
    home = Path.cwd()
    folder = home if assignment.template is None else _copy_of(Path(assignment.template), scratch)
    if assignment.measures_change and not (project_root(folder) / ".git").exists():
        raise AgentdiffError(
            f"the git-diff check of '{assignment.task}' needs a git repository or a workspace"
        )
    before = working_tree(folder) if assignment.measures_change else None
    metrics: dict[str, float] = {}
    os.chdir(folder)
    yield folder, metrics
    os.chdir(home)
    if before is not None:
        try:
            metrics |= change_since(before, folder).metrics
        except GitError:
            # The agent broke its repository. The check then fails for want of a measurement.
            return
        if disposable and assignment.template is None:
            restore(before, folder)


def _copy_of(template: Path, scratch: Path) -> Path:
    folder = Path(tempfile.mkdtemp(prefix="workspace-", dir=scratch)).resolve()
    skipped = shutil.ignore_patterns(".git", ".agentdiff")
    shutil.copytree(template, folder, symlinks=True, ignore=skipped, dirs_exist_ok=True)
    git("init", "--quiet", cwd=folder)
    git("add", "--all", cwd=folder)
    author = {
        f"GIT_{role}_{part}": "agentdiff" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")
    }
    tree = git("write-tree", cwd=folder)
    start = git("commit-tree", "--no-gpg-sign", "-m", "Start", tree, cwd=folder, env=author)
    git("update-ref", "HEAD", start, cwd=folder)
    return folder
