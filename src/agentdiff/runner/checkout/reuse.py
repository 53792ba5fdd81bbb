"""Lets checkouts with the same lock file share one installation.

What an installer created in the first checkout is kept as hard links, and linked into the next. Installers
write the checkout's path into launchers and editable installs, so those few files are rewritten.
"""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote

from agentdiff.project.git import git

# Besides the lock file, these decide what an installer does.
_INPUTS = re.compile(
    r"(^|/)(pyproject\.toml|setup\.(py|cfg)|(uv|poetry)\.toml|package\.json|pnpm-workspace\.yaml|bunfig\.toml"
    r"|\.(npmrc|yarnrc.*|pnpmfile\.cjs|python-version))$"
    r"|(requirements|constraints).*\.(txt|in)$|\.(whl|tgz|tar\.gz|patch)$"
)
_ONLY_DEPENDENCIES = re.compile(r"(^|/)(\.venv|node_modules|__pycache__|\.yarn|[^/]+\.egg-info)(/|$)|\.pnp\.")
_HOLDS_A_PATH = re.compile(
    r"/\.?bin/[^/]+$|\.(pth|egg-link|yaml|cfg)$|/(__editable__[^/]*|direct_url\.json)$"
)
_LARGEST_LAUNCHER_BYTES = 1_000_000
# pnpm and yarn copy a directory that is named like this, where npm links it.
_COPIED_DIRECTORY = re.compile(rb"file:(?![^\s\"']*\.(?:tgz|tar\.gz))")


class Installations:
    """The installations made so far, kept in `folder`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def restore(self, lock: Path, root: Path) -> bool:
        """Give the checkout at `root` an earlier installation of `lock`. False if there is none."""
        for kept in self._places(lock, root):
            if kept.is_dir():
                _link_tree(kept / "files", root, old=(kept / "root").read_bytes(), new=bytes(root))
                return True
        return False

    def keep(self, lock: Path, root: Path, created: Sequence[str]) -> None:
        """`created` are the paths that the installer made in the checkout."""
        any_commit, this_commit = self._places(lock, root)
        # An installation that built or copied the checkout's own code suits no other commit.
        general = all(map(_ONLY_DEPENDENCIES.search, created)) and not _copies_source(lock, root)
        kept = any_commit if general else this_commit
        (kept / "files").mkdir(parents=True)
        (kept / "root").write_bytes(bytes(root))
        for path in created:
            (kept / "files" / path).parent.mkdir(parents=True, exist_ok=True)
            _link_tree(root / path, kept / "files" / path)

    def _places(self, lock: Path, root: Path) -> tuple[Path, Path]:
        """Where an installation is kept that suits any commit with these inputs, and one for these files."""
        files = git("ls-tree", "-rz", "--full-tree", "HEAD", cwd=root, env={"GIT_DIR": str(root / ".git")})
        inputs = [entry for entry in files.split("\0") if _INPUTS.search(entry.partition("\t")[2])]
        keys = ((lock.relative_to(root), lock.read_bytes(), entries) for entries in (inputs, files))
        general, exact = (self._folder / hashlib.sha256(repr(key).encode()).hexdigest()[:16] for key in keys)
        return general, exact


def _copies_source(lock: Path, root: Path) -> bool:
    for record in lock.parent.glob(".venv/lib/*/site-packages/*.dist-info/direct_url.json"):
        origin = json.loads(record.read_bytes())
        is_local = str(root) in unquote(origin.get("url", "")) and "dir_info" in origin
        if is_local and not origin["dir_info"].get("editable"):
            return True
    return lock.name.startswith(("pnpm", "yarn", "bun")) and bool(_COPIED_DIRECTORY.search(lock.read_bytes()))


def _link_tree(source: Path, target: Path, *, old: bytes = b"", new: bytes = b"") -> None:
    """Copy by hard links, with the path `old` changed to `new` wherever an installer writes one."""
    if source.is_symlink():
        target.symlink_to(os.fsdecode(bytes(source.readlink()).replace(old, new)))
    elif source.is_dir():
        target.mkdir(exist_ok=True)
        for child in source.iterdir():
            _link_tree(child, target / child.name, old=old, new=new)
    elif old and _HOLDS_A_PATH.search(str(source)) and source.stat().st_size < _LARGEST_LAUNCHER_BYTES:
        content = source.read_bytes()
        target.write_bytes(content if b"\0" in content else content.replace(old, new))
        shutil.copystat(source, target)
    else:
        try:
            target.hardlink_to(source)
        except OSError:
            shutil.copy2(source, target)
