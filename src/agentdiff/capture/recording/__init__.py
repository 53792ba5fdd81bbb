"""Gets runs without a collector: captures a block's spans, marks uninstrumented code, turns a run into spans.

The pytest plugin loads this package in environments where only the OpenTelemetry SDK can be imported, so
each name is imported when it is first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from agentdiff.recording.block import record
    from agentdiff.recording.marks import outcome, task, tool, tool_call
    from agentdiff.recording.run_spans import records_of_run

__all__ = ["outcome", "record", "records_of_run", "task", "tool", "tool_call"]

_MODULES = {"record": "block", "records_of_run": "run_spans"}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES.get(name, 'marks')}"), name)
