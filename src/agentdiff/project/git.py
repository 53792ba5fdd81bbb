"""Questions put to git. Nothing here changes a working tree or its index."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from agentdiff.model.errors import AgentdiffError

WORKTREE = "WORKTREE"
_DIRTY = "dirty-"


class GitError(AgentdiffError):
    """git is missing, or refused."""


def git(
    *arguments: str, cwd: Path | None = None, env: Mapping[str, str] | None = None, stdin: str = ""
) -> str:
    """Run git and return what it printed, without the final newline."""
    try:
        done = subprocess.run(
            ["git", *arguments],
            cwd=cwd,
            env={**os.environ, **(env or {})},
            input=os.fsencode(stdin),
            capture_output=True,
        )
    except OSError as error:
        raise GitError(f"cannot run git: {error}") from error
    if done.returncode:
        raise GitError(f"git {arguments[0]} failed: {os.fsdecode(done.stderr).strip()}")
    return os.fsdecode(done.stdout).removesuffix("\n")


def project_root(cwd: Path | None = None) -> Path:
    """The root of the enclosing git repository, or the working directory outside one."""
    start = (cwd or Path.cwd()).resolve()
    return next((folder for folder in (start, *start.parents) if (folder / ".git").exists()), start)


def resolve_commit(revision: str, cwd: Path | None = None) -> str | None:
    """The full hash of the commit that `revision` names, if it names one."""
    try:
        return git("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}", cwd=cwd)
    except GitError:
        return None


def empty_tree(cwd: Path | None = None) -> str:
    return git("hash-object", "-t", "tree", "--stdin", cwd=cwd)


@contextmanager
def scratch_index(cwd: Path | None = None) -> Iterator[dict[str, str]]:
    """Variables under which git sees everything in the working tree as staged, ignored files aside."""
    root = project_root(cwd)
    index = root / git("rev-parse", "--git-path", "index", cwd=root)
    with tempfile.TemporaryDirectory(prefix="agentdiff-index-") as folder:
        env = {"GIT_INDEX_FILE": str(Path(folder, "index"))}
        if index.exists():
            # git trusts a file's timestamp only when it is older than the index, so keep the index's own.
            shutil.copy2(index, env["GIT_INDEX_FILE"])
        git("add", "--all", cwd=root, env=env)
        yield env


def working_tree(cwd: Path | None = None) -> str:
    """The hash of the tree that committing everything now would record."""
    with scratch_index(cwd) as env:
        return git("write-tree", cwd=cwd, env=env)


def is_repository(cwd: Path | None = None) -> bool:
    try:
        git("rev-parse", "--show-toplevel", cwd=cwd)
    except GitError:
        return False
    return True


def current_ref(cwd: Path | None = None) -> str | None:
    """The ref of the code as it stands: HEAD's commit, or `dirty-<tree hash>`. None outside a repository."""
    if not is_repository(cwd):
        return None
    tree, commit = working_tree(cwd), resolve_commit("HEAD", cwd)
    if commit and git("rev-parse", f"{commit}^{{tree}}", cwd=cwd) == tree:
        return commit
    return _DIRTY + tree


def tree_of(ref: str) -> str:
    """How git names the files of a ref that `current_ref` gave, with or without a label in front."""
    return f"{ref.rpartition('@')[2].removeprefix(_DIRTY)}^{{tree}}"


def commit_tree(tree: str, parent: str, cwd: Path | None = None) -> str:
    """A commit of `tree` that can be checked out. No branch points at it, so git collects it in time."""
    author = ("-c", "user.name=agentdiff", "-c", "user.email=agentdiff@invalid")
    # With fixed dates, the same tree and parent always give the same commit.
    dates = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), "2000-01-01T00:00:00Z")
    return git(
        *author, "commit-tree", "--no-gpg-sign", tree, "-p", parent, "-m", "agentdiff", cwd=cwd, env=dates
    )


def commit_entries(parent: str, entries: Iterable[tuple[str, str, str]], cwd: Path | None = None) -> str:
    """A commit like `parent`, after setting each path in turn to a mode and a blob. Mode 0 removes it."""
    listed = "".join(f"{mode} {blob}\t{path}\0" for path, mode, blob in entries)
    with tempfile.TemporaryDirectory(prefix="agentdiff-index-") as folder:
        env = {"GIT_INDEX_FILE": str(Path(folder, "index"))}
        git("read-tree", parent, cwd=cwd, env=env)
        git("update-index", "-z", "--index-info", cwd=cwd, env=env, stdin=listed)
        return commit_tree(git("write-tree", "--missing-ok", cwd=cwd, env=env), parent, cwd)


def merge_base(base: str, head: str, cwd: Path | None = None) -> str:
    """The commit at which `head` left `base`, or `base` itself if git knows of no shared history."""
    try:
        return git("merge-base", "--end-of-options", base, head, cwd=cwd)
    except GitError:
        return base
