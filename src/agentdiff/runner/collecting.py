"""The collector that a child process exports to."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from agentdiff.config.redaction import read_redaction
from agentdiff.runner.relay import single_endpoint
from agentdiff_collector.server import find_collector, running_collector


@contextmanager
def collector_for(location: str, redact: Sequence[str] | None = None) -> Iterator[str]:
    """One endpoint for gRPC and HTTP: of the store's running collector, else of one started for the block."""
    redaction = read_redaction(redact)
    with ExitStack() as stack:
        collector = find_collector(location, redaction) or stack.enter_context(
            running_collector(location, redaction=redaction)
        )
        yield stack.enter_context(single_endpoint(http=collector.http_endpoint, grpc=collector.grpc_endpoint))
