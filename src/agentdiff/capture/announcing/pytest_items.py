"""What a pytest test is as a task: its name, its outcome, and why it failed."""

from __future__ import annotations

import os

import pytest

_LONGEST_REASON = 200
_SHORTEST_KEY = 10


def task_of(item: pytest.Item) -> str:
    """The test's id, without the group that pytest-xdist may append to it."""
    group = item.get_closest_marker("xdist_group")
    return item.nodeid.rpartition("@")[0] if group and not item.nodeid.endswith(item.name) else item.nodeid


def outcome_after(report: pytest.TestReport, so_far: bool | None) -> bool | None:
    """Any failure counts, even an expected one or a subtest's. A skipped test has no outcome."""
    if report.failed or (report.when == "call" and report.skipped and hasattr(report, "wasxfail")):
        return False
    return True if so_far is None and report.when == "call" and report.passed else so_far


def reason_in(report: pytest.TestReport) -> str | None:
    """The first line of a failed test's error. A provider's error may quote the key, which is taken out."""
    crash = getattr(report.longrepr, "reprcrash", None)
    if crash is None or not report.failed:
        return None
    line = str(crash.message).partition("\n")[0]
    for name, value in os.environ.items():
        if name.endswith(("KEY", "TOKEN")) and len(value) >= _SHORTEST_KEY:
            line = line.replace(value, "[REDACTED]")
    return line[:_LONGEST_REASON].encode(errors="replace").decode() or None


def keep_only(wanted: set[str], config: pytest.Config, items: list[pytest.Item]) -> None:
    if unwanted := [item for item in items if task_of(item) not in wanted]:
        items[:] = [item for item in items if task_of(item) in wanted]
        config.hook.pytest_deselected(items=unwanted)
