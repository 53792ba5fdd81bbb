"""Compares each test's run with its committed baseline, and fails the test itself on a regression."""

import dataclasses
import hashlib
import os
import re
from collections.abc import Generator
from pathlib import Path
from typing import Any

import msgspec
import pytest
from msgspec.structs import replace

from agentdiff.api.policy import read_policy
from agentdiff.api.rotation import Mode, Rotation
from agentdiff.api.sources import joined, parse_trace_data, runs_in
from agentdiff.capture.announcing.pytest_items import task_of
from agentdiff.diff.gates.envelope import Policy
from agentdiff.importers.traces.baseline import baseline_text
from agentdiff.model.errors import AgentdiffError
from agentdiff.model.numbers import plural
from agentdiff.model.run import Run
from agentdiff.project.config import current_project
from agentdiff.runs.scan import runs_from_records
from agentdiff.testing.assertions import failure_message
from agentdiff.testing.plugin.slot import SLOT
from agentdiff.testing.plugin.tracing import Tracing

_UNSAFE = re.compile(r"[^0-9A-Za-z._-]+")
_LONGEST_NAME = 180
_COMPARED = "within the limits"
_UPDATE = "Run pytest --agentdiff-update-baselines to save this run as the baseline."
# The keys that `agentdiff diff` reads too.
_LIMITS = {
    "max_divergence": float,
    "max_loops": int,
    "max_cost_delta": float,
    "max_wasted_effort": float,
    "max_recovery_ratio": float,
    "max_tool_repeats": int,
    "allow_identical_loops": bool,
    "allow_changed_arguments": bool,
}
_OPTIONS = {"match_threshold": float, "fork_threshold": float}


class Baselines:
    def __init__(self, config: pytest.Config, tracing: Tracing) -> None:
        self._tracing = tracing
        self._config = config
        named = config.getoption("agentdiff_baselines")
        self._folder = config.invocation_params.dir / named if named else config.rootpath / "baselines"
        self._notes: list[str] = []
        try:
            self._file = current_project().config
            self._policy: Policy = read_policy(
                self._file,
                limits={name: self._setting(name, kind) for name, kind in _LIMITS.items()},
                options={name: self._setting(name, kind) for name, kind in _OPTIONS.items()},
            )
            drift = self._setting("max_drift", float)
            self._rotation = Rotation(
                path=self._folder,
                mode=self._setting("baseline_rotation", Mode) or "manual",
                max_drift=Rotation.max_drift if drift is None else drift,
            )
        except AgentdiffError as error:
            raise pytest.UsageError(f"agentdiff: {error}") from None

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        yield
        try:
            note = self._compare(item)
        except (AgentdiffError, OSError) as error:
            problem = f"agentdiff: {error}"
        else:
            # A property of the report reaches the summary from a pytest-xdist worker too.
            item.user_properties += [("agentdiff", note)] if note else []
            return
        pytest.fail(problem, pytrace=False)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "call":
            self._notes += [str(note) for name, note in report.user_properties if name == "agentdiff"]

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        compared = self._notes.count(_COMPARED)
        terminalreporter.section("agentdiff")
        for note in self._notes:
            if note != _COMPARED:
                terminalreporter.line(note)
        if compared or not self._notes:
            terminalreporter.line(f"{plural(compared, 'test')} within the limits of a baseline.")

    def _compare(self, item: pytest.Item) -> str | None:
        run, path = self._run_of(item), self._folder / file_name(task_of(item), self._folder)
        rotation = dataclasses.replace(self._rotation, path=path)
        if run is None and not path.exists():
            return None
        if run is None:
            raise AgentdiffError(
                f"the test ran no agent, but has the baseline {path}. Delete it if that is meant."
            )
        if self._config.getoption("agentdiff_update_baselines"):
            rotation.approve(baseline_text([run]).encode())
            return f"{os.path.relpath(path)} is saved."
        if not path.exists():
            raise AgentdiffError(f"there is no baseline at {path}. {_UPDATE}")
        report = self._policy.check(runs_in(path), run)
        if not report.passed:
            pytest.fail(f"{failure_message(report)}\nIs the change meant? {_UPDATE}", pytrace=False)
        return rotation.consider(report, self._policy) or _COMPARED

    def _run_of(self, item: pytest.Item) -> Run | None:
        if (slot := item.stash.get(SLOT, None)) and slot.trace is not None:
            return slot.trace if isinstance(slot.trace, Run) else parse_trace_data(slot.trace)
        capture = self._tracing.capture
        runs = (
            [
                run
                for run in runs_from_records(capture.records(), prices=current_project().prices)
                if run.steps
            ]
            if capture
            else []
        )
        if not runs:
            return None
        run = joined(runs)
        return replace(
            run, task=task_of(item), task_source="tag", workspace=run.workspace or str(item.config.rootpath)
        )

    def _setting(self, name: str, shape: Any) -> Any:
        """The flag, else what `agentdiff diff` would take: its variable, then its key in `agentdiff.toml`."""
        own = self._file.content.get("diff")
        filed = self._file.content | (own if isinstance(own, dict) else {})
        sources = (
            self._config.getoption(f"agentdiff_{name}", None),
            os.environ.get(f"AGENTDIFF_{name.upper()}") or None,
            filed.get(name),
        )
        value = next((value for value in sources if value is not None), None)
        try:
            return None if value is None else msgspec.convert(value, shape, strict=False)
        except msgspec.ValidationError as error:
            raise AgentdiffError(f"{name} cannot be {value!r}: {error}") from None


def file_name(test: str, folder: Path) -> str:
    """The test's id with `_` for what a file name cannot hold, as agent-trajectory-diff names it.

    Parameters may differ only in those characters, or be too long. Then a digest tells the files apart.
    """
    plain = _UNSAFE.sub("_", test)
    parameters = test.partition("[")[2].removesuffix("]")
    if len(plain) <= _LONGEST_NAME and (
        not _UNSAFE.search(parameters) or (folder / f"{plain}.json").exists()
    ):
        return f"{plain}.json"
    return f"{plain[:_LONGEST_NAME]}-{hashlib.sha256(test.encode()).hexdigest()[:8]}.json"
