"""The collector that a child process exports to."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from agentdiff.runner.relay import single_endpoint
from agentdiff_collector.server import find_collector, running_collector


@contextmanager
def collector_for(location: str) -> Iterator[str]:
    """An endpoint for gRPC and HTTP alike: of the store's running collector, else of one started for the block."""
    with ExitStack() as stack:
        collector = find_collector(location) or stack.enter_context(running_collector(location))
        yield stack.enter_context(single_endpoint(http=collector.http_endpoint, grpc=collector.grpc_endpoint))
