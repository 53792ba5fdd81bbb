"""Decides what a repeat's Python imports: the checkout's code before any installed copy, and agentdiff last.

OpenTelemetry is a namespace package, so two copies on the path would merge into one that matches neither. Its
packages are therefore lent from a folder of their own, and `sitecustomize` decides whether that is safe.
"""

import json
import os
import re
import shutil
import subprocess
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, cached_property
from importlib import metadata
from pathlib import Path
from urllib.parse import unquote, urlsplit

import agentdiff
import agentdiff_collector
from agentdiff.model.errors import AgentdiffError
from agentdiff.model.files import read_text
from agentdiff.project.git import git
from agentdiff.runner.checkout.install import upwards, users_python
from agentdiff.runner.plan import Plan


class PythonPath:
    """Learns how the user's environment reaches into `repository`, and redirects it for each checkout."""

    def __init__(self, plan: Plan, area: Path) -> None:
        repository, app_dir = plan.repository, plan.repository / plan.app_dir
        self._repository, self._area = repository, area
        listing = git(
            "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory", cwd=repository
        )
        self._ignored = [repository / name for name in listing.split("\0") if name.endswith("/")]
        search_path = [
            entry for python in _interpreters(plan) for entry in _search_path(python, plan.head.env, area)
        ]
        entries = [Path(entry).resolve() for entry in search_path if "site-packages" not in entry]
        self._roots = [
            root.relative_to(repository)
            for root in dict.fromkeys([*entries, *self._installed_roots(search_path, app_dir)])
            if self._is_source(root)
        ]
        self._users_packages = [Path(entry) for entry in search_path if entry.endswith("-packages")]
        self._ours = _lend(_agentdiff_and_dependencies(), area / "lent")

    def for_checkout(self, checkout: Path, inherited: str, *, borrow_packages: bool) -> str:
        """The value of PYTHONPATH. The roots are on it for launchers that bring their own sitecustomize."""
        startup = checkout.with_name(f"{checkout.name}.startup")
        startup.mkdir()
        shutil.copy(Path(__file__).with_name("sitecustomize.py"), startup)
        lent = [self._ours, *([self._users] if borrow_packages else [])]
        places = {
            "repository": self._repository,
            "ignored": self._ignored,
            "area": self._area,
            "checkout": checkout,
            "lent": [folder / "packages" for folder in lent],
            # The user's own copy is preferred, since their instrumentors were installed against it.
            "opentelemetry": [folder / "opentelemetry" for folder in reversed(lent)],
        }
        (startup / "places.json").write_text(json.dumps(places, default=str))
        roots = [str(checkout / root) for root in self._roots]
        return os.pathsep.join(filter(None, [str(startup), *roots, inherited]))

    @cached_property
    def _users(self) -> Path:
        folders = (folder for folder in reversed(self._users_packages) if folder.is_dir())
        return _lend(
            {path.name: path for folder in folders for path in folder.iterdir()}, self._area / "users"
        )

    def _is_source(self, path: Path) -> bool:
        return path.is_relative_to(self._repository) and not any(map(path.is_relative_to, self._ignored))

    def _installed_roots(self, search_path: list[str], app_dir: Path) -> Iterator[Path]:
        """The source directories of the installed packages that came from this repository."""
        own = dict(_project_names(upwards(app_dir, self._repository)))
        for info in (info for entry in search_path for info in Path(entry).glob("*.dist-info")):
            package = metadata.Distribution.at(info)
            url = urlsplit(json.loads(package.read_text("direct_url.json") or "{}").get("url", ""))
            project = own.get(_normal(info.name.partition("-")[0]))
            if project is None and url.scheme == "file":
                project = Path(unquote(url.path)).resolve()
            if project is None or not project.is_dir() or not self._is_source(project):
                continue
            for name in _top_level(package) | set((package.read_text("top_level.txt") or "").split()):
                shapes = (f"{name}", f"{name}.py", f"*/{name}", f"*/{name}.py")
                found = (path.parent for shape in shapes for path in sorted(project.glob(shape)))
                if root := next(filter(self._is_source, found), None):
                    yield root


def _lend(packages: Mapping[str, Path], folder: Path) -> Path:
    """Link these entries of site-packages into `folder`, with OpenTelemetry apart from the rest."""
    for part in ("packages", "opentelemetry"):
        (folder / part).mkdir(parents=True)
    for name, target in packages.items():
        part = "opentelemetry" if name.startswith("opentelemetry") else "packages"
        (folder / part / name).symlink_to(target)
    return folder


def _interpreters(plan: Plan) -> set[str]:
    """The one on PATH, and that of an environment which the command names, as in .venv/bin/pytest."""
    programs = (plan.repository / plan.app_dir / word for word in plan.request.command[:1] if os.sep in word)
    beside = (program.parent / "python" for program in programs)
    return {users_python(plan.head.env), *(str(python) for python in beside if python.exists())}


def _search_path(python: str, env: Mapping[str, str], cwd: Path) -> list[str]:
    script = "import sys; print(*sys.path[1:], sep='\\n')"
    done = subprocess.run([python, "-c", script], cwd=cwd, env=env, capture_output=True)
    return [entry for entry in os.fsdecode(done.stdout).splitlines() if entry.startswith("/")]


def _project_names(folders: Sequence[Path]) -> Iterator[tuple[str, Path]]:
    for folder in folders:
        with suppress(AgentdiffError, ValueError, KeyError):
            manifest = tomllib.loads(read_text(folder / "pyproject.toml"))
            yield _normal(manifest["project"]["name"]), folder


def _normal(name: str) -> str:
    return re.sub(r"[-_.]+", "_", name).lower()


def _top_level(package: metadata.Distribution) -> set[str]:
    """The files and directories that a package put directly into site-packages."""
    names = {
        re.split("[/,]", line, maxsplit=1)[0] for line in (package.read_text("RECORD") or "").splitlines()
    }
    return names - {"", "..", "__pycache__"}


@cache
def _agentdiff_and_dependencies() -> dict[str, Path]:
    """What the pytest plugin and suites need in a ref's own environment, by its name in site-packages."""
    links = {module.__name__: Path(module.__path__[0]) for module in (agentdiff, agentdiff_collector)}
    waiting, seen = ["agentdiff_otel"], {"agentdiff_otel"}
    while waiting:
        with suppress(metadata.PackageNotFoundError):
            package = metadata.distribution(waiting.pop())
            own = _top_level(package)
            # With its metadata on the path, a dependency's pytest plugin would load into the user's tests.
            if _normal(package.name) != "agentdiff_otel" and package.entry_points.select(group="pytest11"):
                own = {name for name in own if not name.endswith(".dist-info")}
            links = {name: Path(str(package.locate_file(name))) for name in own} | links
            required = (line for line in package.requires or () if "extra" not in line.partition(";")[2])
            names = {_normal(re.split(r"[^\w.-]", line, maxsplit=1)[0]) for line in required} - seen
            waiting += names
            seen |= names
    return links
