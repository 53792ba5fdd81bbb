"""The collector that a child process exports to, and reading back what it exported."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from agentdiff.model.run import Run
from agentdiff.project.config import current_project
from agentdiff.runner.process.environment import repeat_start_ns
from agentdiff.runner.process.single_port import single_endpoint
from agentdiff.runs.scan import Reader
from agentdiff_collector.server import find_collector, running_collector


@contextmanager
def collector_for(location: str, redact: Sequence[str] | None = None) -> Iterator[str]:
    """One endpoint for gRPC and HTTP: of the store's running collector, else of one started for the block."""
    redaction = current_project().redaction(redact)
    with ExitStack() as stack:
        collector = find_collector(location, redaction) or stack.enter_context(
            running_collector(location, redaction=redaction)
        )
        yield stack.enter_context(single_endpoint(http=collector.http_endpoint, grpc=collector.grpc_endpoint))


def runs_of(repeats: Sequence[str], reader: Reader, ref: str) -> list[Run]:
    """The runs of these processes, which were told to use `ref`. An agent may set another in its code."""
    if runs := [run for run in reader.runs(ref) if run.repeat in repeats]:
        return runs
    since = min((repeat_start_ns(repeat) or 0 for repeat in repeats), default=0)
    others = (summary.ref for summary in reader.refs() if summary.last_ns >= since and summary.ref != ref)
    return [run for other in others for run in reader.runs(other) if run.repeat in repeats]
