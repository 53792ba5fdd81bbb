"""Installing a checkout's dependencies from its own lock files."""

import os
import re
import shutil
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from agentdiff.model.credentials import is_credential
from agentdiff.model.errors import ComparisonError
from agentdiff.runner.process.process import CannotStart, run_group, tail
from agentdiff.runner.request import InstallMode

_TIMEOUT_SECONDS = 1800
# What the installers themselves need to reach private registries and repositories.
_FOR_INSTALLERS = re.compile(
    r"(NPM|NODE_AUTH|YARN|BUN|COREPACK|PIP|UV|POETRY|SSH_AUTH|GIT_CONFIG)_", re.IGNORECASE
)


@dataclass(frozen=True, kw_only=True)
class Package:
    """A directory with a lock file, and how the user wants it installed."""

    folder: Path
    scripts: bool
    python: str
    """The user's own interpreter."""

    @property
    def venv(self) -> Path:
        return self.folder / ".venv"


Commands = list[list[str]]
Installer = Callable[[Package], Commands]


def _uv(package: Package) -> Commands:
    # The checkout's own packages are built in either mode: their code is about to be run anyway.
    sync = ["uv", "sync", "--locked", "--all-packages"]
    return [sync] if package.scripts else [[*sync, "--no-build", "--no-install-local"], sync]


def _poetry(package: Package) -> Commands:
    own = ["poetry", "install", "--no-interaction"]
    create = [package.python, "-m", "venv", "--without-pip", str(package.venv)]
    wheels_only = ["env", "POETRY_INSTALLER_ONLY_BINARY=:all:"]
    return [create, own if package.scripts else [*wheels_only, *own]]


def _pip(package: Package) -> Commands:
    if shutil.which("uv"):
        create = ["uv", "venv", "--no-project", "--python", package.python, str(package.venv)]
        install = ["uv", "pip", "install"]
    else:
        create = [package.python, "-m", "venv", str(package.venv)]
        install = [str(package.venv / "bin/python"), "-m", "pip", "install"]
    names = ("requirements.txt", "requirements-dev.txt", "requirements-test.txt", "dev-requirements.txt")
    files = [f"--requirement={name}" for name in names if (package.folder / name).exists()]
    commands = [create, [*install, *files, *([] if package.scripts else ["--only-binary=:all:"])]]
    manifest = package.folder / "pyproject.toml"
    if (package.folder / "setup.py").exists() or (
        manifest.exists() and b"[build-system]" in manifest.read_bytes()
    ):
        commands.append([*install, "--no-deps", "--editable", "."])
    return commands


def _node(*command: str) -> Installer:
    return lambda package: [[*command, *([] if package.scripts else ["--ignore-scripts"])]]


def _yarn(package: Package) -> Commands:
    if b"\n__metadata:" not in (package.folder / "yarn.lock").read_bytes():
        return _node("yarn", "install", "--frozen-lockfile", "--production=false")(package)
    return [["yarn", "install", "--immutable", *([] if package.scripts else ["--mode=skip-build"])]]


# In order of preference, where a directory has several.
PYTHON_LOCKS: Mapping[str, Installer] = {"uv.lock": _uv, "poetry.lock": _poetry, "requirements.txt": _pip}
NODE_LOCKS: Mapping[str, Installer] = {
    "pnpm-lock.yaml": _node("pnpm", "install", "--frozen-lockfile"),
    "yarn.lock": _yarn,
    "bun.lock": _node("bun", "install", "--frozen-lockfile"),
    "bun.lockb": _node("bun", "install", "--frozen-lockfile"),
    "npm-shrinkwrap.json": _node("npm", "ci", "--include=dev", "--no-audit", "--no-fund"),
    "package-lock.json": _node("npm", "ci", "--include=dev", "--no-audit", "--no-fund"),
}


def upwards(app_dir: Path, root: Path) -> list[Path]:
    """`app_dir` and its parents, as far as `root`."""
    return [folder for folder in (app_dir, *app_dir.parents) if folder.is_relative_to(root)]


def nearest_lock(locks: Mapping[str, Installer], app_dir: Path, root: Path) -> Path | None:
    candidates = (folder / name for folder in upwards(app_dir, root) for name in locks)
    return next((path for path in candidates if path.is_file()), None)


def users_python(env: Mapping[str, str]) -> str:
    found = (shutil.which(name, path=env.get("PATH")) for name in ("python", "python3"))
    return next(filter(None, found), sys.executable)


def install(
    lock: Path,
    *,
    mode: InstallMode,
    env: Mapping[str, str],
    log: Path,
    stop: threading.Event,
    shown: Callable[[str], str],
) -> None:
    """Install exactly what `lock` names beside it: Python packages in `.venv`, Node's in `node_modules`.

    `shown` redacts the installer's output for an error message.
    """
    package = Package(folder=lock.parent, scripts=mode == "scripts-on", python=users_python(env))
    env = {
        name: value for name, value in env.items() if _FOR_INSTALLERS.match(name) or not is_credential(name)
    }
    env |= {"GIT_TERMINAL_PROMPT": "0", "COREPACK_ENABLE_DOWNLOAD_PROMPT": "0"}
    if lock.name in PYTHON_LOCKS:
        env = activated(env, package.venv)
    for command in {**PYTHON_LOCKS, **NODE_LOCKS}[lock.name](package):
        try:
            status = run_group(
                command, cwd=lock.parent, env=env, stdout=log, stderr=log, timeout=_TIMEOUT_SECONDS, stop=stop
            )
        except CannotStart as error:
            raise ComparisonError(
                f"{lock.name} needs {command[0]}, which is not on PATH. Install it, or use the packages "
                "that you have with --install-mode none."
            ) from error
        if status != 0:
            raise ComparisonError(_failure(lock, command, status, shown(tail(log)), mode))
    if lock.name in PYTHON_LOCKS:
        (package.venv / ".gitignore").write_text("*\n")


def activated(env: Mapping[str, str], venv: Path) -> dict[str, str]:
    """`env` with `venv` as the one environment that python, pip, uv and poetry use."""
    others = ("UV_SYSTEM_PYTHON", "PIP_TARGET", "PIP_PREFIX", "PIP_USER", "CONDA_PREFIX", "CONDA_DEFAULT_ENV")
    return {name: value for name, value in env.items() if name not in others} | {
        "VIRTUAL_ENV": str(venv),
        "UV_PROJECT_ENVIRONMENT": str(venv),
        "PATH": os.pathsep.join([str(venv / "bin"), env.get("PATH", os.defpath)]),
    }


def _failure(lock: Path, command: Sequence[str], status: int | None, output: str, mode: InstallMode) -> str:
    how = "timed out" if status is None else f"exited with status {status}"
    cure = "The lock file must be up to date."
    if mode == "scripts-off":
        cure += " A package that has to be built needs --install-mode scripts-on."
    return (
        f"installing from {lock.name} failed: `{' '.join(command)}` {how}.\n{output}\n"
        f"{cure} --install-mode none uses the packages that you have."
    )
