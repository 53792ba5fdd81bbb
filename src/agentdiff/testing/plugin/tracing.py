"""Makes each test a task, and its result the outcome.

Under `agentdiff run` this loads in the tested ref's own environment, so it needs only OpenTelemetry's SDK,
of whichever version is there. For an agent with no tracing, `capture.announcing` does the same job.
"""

from collections.abc import Generator
from contextlib import ExitStack

import pytest
from opentelemetry import context

from agentdiff.capture.announcing.pytest_items import keep_only, outcome_after, reason_in, task_of
from agentdiff.capture.recording.block import BlockCapture
from agentdiff.capture.recording.relay import relay
from agentdiff.capture.recording.tap import own_provider
from agentdiff.model.conventions import SCOPE
from agentdiff.model.tasks import is_selected, requested_tasks


class Tracing:
    def __init__(self) -> None:
        self.capture: BlockCapture | None = None
        """The spans of the test that is running."""
        self._passed: bool | None = None
        self._test = ExitStack()
        self._relay = relay()
        self._wanted = requested_tasks() if self._relay else ()

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self, config: pytest.Config, items: list[pytest.Item]) -> None:
        keep_only({name for name in map(task_of, items) if is_selected(name, self._wanted)}, config, items)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        self._finish()
        self.capture = BlockCapture(task=task_of(item))
        # From a provider of our own, so that a test which counts its provider's spans finds no extra one.
        self._test.enter_context(self.capture.running(own_provider().get_tracer(SCOPE), task_of(item), {}))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: "pytest.FixtureDef[object]") -> Generator[None, None, None]:
        """A shared fixture is no part of whichever test happens to need it first."""
        with ExitStack() as outside:
            if (capture := self.capture) and fixturedef.scope != "function":
                outside.callback(setattr, capture, "paused", capture.paused)
                outside.callback(context.detach, context.attach(context.Context()))
                capture.paused = True
            yield

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if self.capture is None:
            return
        if self._passed is not False and (reason := reason_in(report)):
            self.capture.root.set_attribute("agentdiff.failed_checks", [reason])
        self._passed = outcome_after(report, self._passed)
        if self._passed is not None:
            self.capture.root.set_attribute("agentdiff.passed", self._passed)
        if report.when == "teardown":
            self._finish()

    def pytest_sessionfinish(self) -> None:
        self._finish()
        if self._relay:
            self._relay.flush()

    def _finish(self) -> None:
        self._test.close()
        self.capture = self._passed = None
