"""A ref made ready to run: its worktree, its dependencies, and the environment that uses them."""

import os
import re
import shutil
import tempfile
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path

from agentdiff.model.errors import AgentdiffError
from agentdiff.model.numbers import some
from agentdiff.model.terminal import say
from agentdiff.project.config import current_project
from agentdiff.runner.checkout.install import (
    NODE_LOCKS,
    PYTHON_LOCKS,
    activated,
    install,
    nearest_lock,
    upwards,
    users_python,
)
from agentdiff.runner.checkout.python_path import PythonPath
from agentdiff.runner.checkout.reuse import Installations
from agentdiff.runner.checkout.worktree import Worktree
from agentdiff.runner.plan import Plan, Side
from agentdiff.runner.process.process import run_group


class Checkout:
    def __init__(
        self, plan: Plan, side: Side, folder: Path, python_path: PythonPath, stop: threading.Event
    ) -> None:
        """`folder` only suggests a name, since several sides may share one."""
        self._plan, self._stop = plan, stop
        self._folder = folder = Path(
            tempfile.mkdtemp(prefix=re.sub(r"\W+", "-", f"{folder.name}-"), dir=folder.parent)
        )
        self._worktree = Worktree(plan.repository, side.commit, folder / plan.repository.name)
        self.root = self._worktree.root
        self.app_dir = self.root / plan.app_dir
        self.venv: Path | None = None
        self.locks: list[Path] = []
        """The lock files that it was installed from."""
        if missing := self._worktree.missing_submodules:
            say(
                f"Left empty, since it is not checked out here and cannot be fetched: {some(missing)}",
                "yellow",
            )
        self._copy_in()
        self._install(side.env)
        self._worktree.keep_untracked()

        env = dict(side.env)
        tools = [str(parent / "node_modules/.bin") for parent in upwards(self.app_dir, self.root)]
        path = [self._moved(entry) for entry in env.get("PATH", os.defpath).split(os.pathsep)]
        env["PATH"] = os.pathsep.join([*filter(os.path.isdir, tools), *path])
        env["PYTHONPATH"] = python_path.for_checkout(
            self.root, env.get("PYTHONPATH", ""), borrow_packages=self._lend_pytest()
        )
        env["PWD"] = str(self.app_dir)
        self.env = activated(env, self.venv) if self.venv else env
        self.python = users_python(self.env)

    def reset(self) -> None:
        self._worktree.reset()
        self._copy_in()

    def command(self, words: Sequence[str]) -> list[str]:
        """`words`, with paths into the user's tree turned into the same paths in this checkout."""
        program, *arguments = map(self._moved, words)
        # Such as .venv/bin/python, when no lock file has put one here.
        if os.sep in program and not self._belongs(self._plan.app_dir / program):
            program = str(self._plan.repository / self._plan.app_dir / program)
        return [program, *arguments]

    def output_of(self, command: Sequence[str], env: Mapping[str, str]) -> tuple[int | None, str]:
        """The exit status and standard output of a command that is not a repeat."""
        stdout, stderr = (self._folder / f"{name}.log" for name in ("stdout", "stderr"))
        stdout.unlink(missing_ok=True)
        status = run_group(
            command,
            cwd=self.app_dir,
            env={**self.env, **env},
            stdout=stdout,
            stderr=stderr,
            timeout=self._plan.request.timeout,
            stop=self._stop,
        )
        return status, stdout.read_text(errors="replace")

    def _lend_pytest(self) -> bool:
        """Stand in for a pytest that the lock file lacks: the user's would ignore the ref's packages."""
        if self.venv is None or "pytest" not in " ".join(self._plan.request.command):
            return False
        if (script := self.venv / "bin/pytest").exists():
            return False
        script.write_text('#!/bin/sh\nexec "$(dirname "$0")/python" -m pytest "$@"\n')
        script.chmod(0o755)
        say("pytest is not in the lock file, so it and whatever else is missing come from your environment.")
        return True

    def _moved(self, text: str) -> str:
        def move(found: re.Match[str]) -> str:
            # The path may end a flag, with spaces and all, or be one word of a shell script.
            rest = text[found.end() :].lstrip("/")
            paths = (rest.partition("::")[0], re.split(r"""[\s"':;]""", rest)[0])
            return str(self.root) if any(self._belongs(Path(path)) for path in paths) else found[0]

        return re.sub(rf"""(?<![\w/.-]){re.escape(str(self._plan.repository))}(?=[/\s"';]|$)""", move, text)

    def _belongs(self, path: Path) -> bool:
        """Whether a checkout answers for `path`. What only the other ref has is missing, not borrowed."""
        return os.path.lexists(self.root / path) or str(path) in self._plan.tracked

    def _copy_in(self) -> None:
        for path in self._plan.copies:
            source, target = self._plan.repository / path, self.root / path
            if not target.parent.resolve().is_relative_to(self.root):
                raise AgentdiffError(
                    f"--copy {path}: at this ref its directory is a link out of the checkout"
                )
            target.parent.mkdir(parents=True, exist_ok=True)
            if target.is_dir() and not target.is_symlink():
                shutil.rmtree(target)
            target.unlink(missing_ok=True)
            if source.is_dir():
                shutil.copytree(source, target, symlinks=True)
            else:
                shutil.copy2(source, target)

    def _install(self, env: Mapping[str, str]) -> None:
        mode, installations = (
            self._plan.request.install_mode,
            Installations(self._folder.parent / "installed"),
        )
        redaction = current_project().redaction(self._plan.request.redact)
        for locks in (PYTHON_LOCKS, NODE_LOCKS):
            lock = None if mode == "none" else nearest_lock(locks, self.app_dir, self.root)
            if lock is not None:
                if not installations.restore(lock, self.root):
                    before = set(self._worktree.untracked())
                    install(
                        lock,
                        mode=mode,
                        env=env,
                        log=self._folder / "install.log",
                        stop=self._stop,
                        shown=redaction.log,
                    )
                    installations.keep(
                        lock, self.root, [p for p in self._worktree.untracked() if p not in before]
                    )
                self.locks.append(lock)
                self.venv = lock.with_name(".venv") if locks is PYTHON_LOCKS else self.venv
            elif locks is NODE_LOCKS:
                for folder in upwards(self.app_dir, self.root):
                    self._borrow_modules(folder.relative_to(self.root) / "node_modules")

    def _borrow_modules(self, folder: Path) -> None:
        """Link the user's Node packages, except that a workspace package leads to this checkout's copy."""
        source = self._plan.repository / folder
        if not source.is_dir() or os.path.lexists(self.root / folder):
            return
        (self.root / folder).mkdir()
        for package in source.iterdir():
            if package.name.startswith("@") or package.name == ".bin":
                self._borrow_modules(folder / package.name)
            else:
                (self.root / folder / package.name).symlink_to(self._moved(str(package.resolve())))
