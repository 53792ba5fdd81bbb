"""Checks out a worktree's submodules from the user's own copies of them.

A new worktree would clone each submodule from its remote again, and in CI the credentials for that are gone.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from agentdiff.project.git import GitError, git, resolve_commit

Git = Callable[..., str]


def check_out_submodules(run_git: Git, root: Path, original: Path) -> list[str]:
    """`run_git` runs in `root`, and `original` is the user's checkout of the same repository.

    Returns the paths that were left empty, because the user has no copy of them and their remote refuses.
    """
    missing = []
    for name, path, commit in _submodules(run_git, root):
        local, from_local = original / path, []
        if (local / ".git").exists():
            if resolve_commit(commit, local) is None:
                git("fetch", "--quiet", "origin", commit, cwd=local, env={"GIT_TERMINAL_PROMPT": "0"})
            from_local = ["-c", "protocol.file.allow=always", "-c", f"submodule.{name}.url={local}"]
            from_local += ["-c", f"lfs.storage={git('rev-parse', '--absolute-git-dir', cwd=local)}/lfs"]
        try:
            # Without --init, which would write the address into the user's own configuration.
            active = ("-c", f"submodule.{name}.active=true")
            run_git(*active, *from_local, "submodule", "--quiet", "update", "--force", "--", path)
        except GitError:
            if from_local:
                raise
            missing.append(path)
            continue
        if (root / path / ".git").exists():
            inner = partial(
                git, "-c", "core.hooksPath=/dev/null", cwd=root / path, env={"GIT_TERMINAL_PROMPT": "0"}
            )
            inner("clean", "-ffdq")
            missing += [f"{path}/{each}" for each in check_out_submodules(inner, root / path, local)]
    return missing


def _submodules(run_git: Git, root: Path) -> Iterator[tuple[str, str, str]]:
    """The name, path and commit of each submodule that lies inside a sparse checkout's patterns."""
    if not (root / ".gitmodules").exists():
        return
    listing = ""
    with suppress(GitError):
        listing = run_git("config", "-z", "--file", ".gitmodules", "--get-regexp", r"^submodule\..*\.path$")
    for key, _, path in (entry.partition("\n") for entry in listing.split("\0")[:-1]):
        entry = run_git("ls-tree", "HEAD", "--", path).split()
        if entry[1:2] == ["commit"] and (root / path).is_dir():
            yield key.removeprefix("submodule.").removesuffix(".path"), path, entry[2]
