"""Where a test leaves a trace for the plugin to compare."""

from typing import Any, TypeVar

import pytest

T = TypeVar("T")


class TraceSlot:
    """Holds a trace that a test hands over, to be compared in place of the test's spans."""

    trace: Any = None

    def record(self, trace: T) -> T:
        self.trace = trace
        return trace


SLOT = pytest.StashKey[TraceSlot]()
