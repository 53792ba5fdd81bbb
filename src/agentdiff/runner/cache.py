"""Finds stored repeats of a commit that can stand in for new ones. The runs themselves stay in the store."""

import hashlib
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import msgspec

from agentdiff.model.credentials import is_credential
from agentdiff.model.tasks import is_selected
from agentdiff.project.git import GitError, git
from agentdiff.runner.health import RepeatResult
from agentdiff.runner.plan import Plan, Side
from agentdiff.runner.process.harness import Harness
from agentdiff.runner.process.variables import read_env_files
from agentdiff.runs.scan import Reader

MAX_AGE_SECONDS = 24 * 3600

_DIFFERS_BETWEEN_JOBS = re.compile(
    r"(GITHUB|RUNNER|ACTIONS|CI|SSH|XDG|PYTEST)_.*|_|(OLD)?PWD|SHLVL|HOSTNAME|TMPDIR"
)


class _Entry(msgspec.Struct):
    repeat: str
    runs: int
    exit_status: int
    made_at: float


class RepeatCache:
    def __init__(self, plan: Plan, harness: Harness, reader: Reader) -> None:
        self._plan, self._harness, self._reader = plan, harness, reader
        self._keys: dict[Side, str] = {}

    def repeats(self, side: Side) -> list[RepeatResult]:
        """The newest --runs repeats of the side's commit that are fresh, and still whole in the store."""
        entries = []
        for path in self._folder(side).glob("*.json"):
            with suppress(OSError, msgspec.DecodeError):
                entries.append(msgspec.json.decode(path.read_bytes(), type=_Entry))
        if not (fresh := [entry for entry in entries if 0 <= time.time() - entry.made_at < MAX_AGE_SECONDS]):
            return []
        stored = [run for run in self._reader.runs(side.ref) if is_selected(run.task, self._plan.tasks)]
        whole = [
            RepeatResult(
                side=side,
                repeat=entry.repeat,
                tasks=self._plan.tasks,
                runs=runs,
                exit_status=entry.exit_status,
            )
            for entry in sorted(fresh, key=lambda entry: -entry.made_at)
            if len(runs := [run for run in stored if run.repeat == entry.repeat]) == entry.runs
        ]
        return whole[: self._plan.request.runs]

    def add(self, results: Sequence[RepeatResult]) -> None:
        for result in results:
            if result.exit_status is not None and not result.fault:
                folder = self._folder(result.side)
                folder.mkdir(parents=True, exist_ok=True)
                entry = _Entry(result.repeat, len(result.runs), result.exit_status, time.time())
                (folder / f"{result.repeat}.json").write_bytes(msgspec.json.encode(entry))

    def _folder(self, side: Side) -> Path:
        if side not in self._keys:
            self._keys[side] = cache_key(self._plan, side, self._harness)
        return self._reader.store.cache_dir / "repeats" / self._keys[side]


def cache_key(plan: Plan, side: Side, harness: Harness) -> str:
    request = plan.request
    from_files = read_env_files(request.repo / path for path in request.env_file)
    settings = (
        version("agentdiff-otel"),
        (side.ref, side.commit, plan.app_dir, harness.identity, list(request.command), sorted(plan.tasks)),
        (request.install_mode, request.timeout, request.max_concurrency, request.run_by, request.task_by),
        [
            (name, side.env[name])
            for name in sorted({*from_files, *_settings_in(plan, side)})
            if not is_credential(name)
        ],
        list(_copied_files(plan)),
    )
    return hashlib.sha256(repr(settings).encode()).hexdigest()[:32]


def _settings_in(plan: Plan, side: Side) -> set[str]:
    """The variables that may steer the agent: those that its files mention, and any that names a model."""
    names = [name for name in side.env if name and not _DIFFERS_BETWEEN_JOBS.fullmatch(name)]
    patterns = (f"-e{name}" for name in names)
    try:
        mentioned = git(
            "grep",
            "-FhIow",
            "--no-color",
            "--no-line-number",
            "--no-column",
            *patterns,
            side.commit,
            cwd=plan.repository,
        )
    except GitError:
        mentioned = ""
    return set(mentioned.splitlines()).intersection(names) | {name for name in names if "MODEL" in name}


def _copied_files(plan: Plan) -> Iterator[tuple[Path, str]]:
    for copied in (plan.repository / path for path in plan.copies):
        for path in filter(Path.is_file, [copied, *sorted(copied.rglob("*"))]):
            with path.open("rb") as file:
                yield path.relative_to(plan.repository), hashlib.file_digest(file, "sha256").hexdigest()
