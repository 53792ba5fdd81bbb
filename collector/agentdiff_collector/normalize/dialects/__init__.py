"""One module for each way of describing an agent in OpenTelemetry."""

from agentdiff_collector.normalize.dialects.known import DIALECTS

__all__ = ["DIALECTS"]
