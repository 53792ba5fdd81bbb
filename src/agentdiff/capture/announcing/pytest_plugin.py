"""A pytest plugin that announces each test as a task. Every pytest-xdist worker has an address of its own."""

from __future__ import annotations

from collections.abc import Generator

import pytest

from .client import Announcer
from .pytest_items import keep_only, outcome_after, reason_in, task_of

# This happens on import, because pytest imports its plugins before any conftest.py.
_announcer = Announcer.for_this_process()


def pytest_configure(config: pytest.Config) -> None:
    if _announcer:
        config.pluginmanager.register(_Announcing(_announcer), "agentdiff-announcing")


class _Announcing:
    def __init__(self, announcer: Announcer) -> None:
        self._announcer = announcer
        self._passed: bool | None = None
        self._reason: str | None = None
        self._shared_fixtures = 0

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self, config: pytest.Config, items: list[pytest.Item]) -> None:
        keep_only(self._announcer.select([task_of(item) for item in items]), config, items)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        # A plugin that reruns failed tests sets up again without reporting a teardown.
        self._announcer.end(self._passed, self._reason)
        self._passed = self._reason = None
        self._announcer.begin(task_of(item))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: pytest.FixtureDef[object]) -> Generator[None, None, None]:
        """A shared fixture is no part of whichever test happens to need it first."""
        is_shared = fixturedef.scope != "function"
        self._shared_fixtures += is_shared
        if is_shared:
            self._announcer.set_running(False)
        yield
        self._shared_fixtures -= is_shared
        if is_shared and not self._shared_fixtures:
            self._announcer.set_running(True)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._passed = outcome_after(report, self._passed)
        self._reason = self._reason or reason_in(report)
        if report.when == "teardown":
            self._announcer.end(self._passed, self._reason)
