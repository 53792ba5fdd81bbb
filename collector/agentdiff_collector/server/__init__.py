"""The OTLP servers. gRPC and HTTP are thin shells over one `Intake`, which hands batches to the store.

The servers are imported when first used, since the second process only decodes, and must start quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from agentdiff_collector.server.discovery import Endpoints, announced, find_collector

if TYPE_CHECKING:
    from agentdiff_collector.server.collector import running_collector

__all__ = ["Endpoints", "announced", "find_collector", "running_collector"]


def __getattr__(name: str) -> Any:
    if name != "running_collector":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module(f"{__name__}.collector").running_collector
