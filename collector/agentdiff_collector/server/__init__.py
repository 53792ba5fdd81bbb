"""The OTLP servers. gRPC and HTTP are thin shells over one `Intake`, which hands batches to the store."""

from agentdiff_collector.server.collector import running_collector
from agentdiff_collector.server.discovery import Endpoints, announced, find_collector

__all__ = ["Endpoints", "announced", "find_collector", "running_collector"]
