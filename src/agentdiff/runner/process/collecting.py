"""The collector that a child process exports to, and reading back what it exported."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from urllib.parse import urlsplit

from agentdiff.capture.destinations import ENDPOINT_VARIABLES, destinations_in
from agentdiff.model.errors import AgentdiffError
from agentdiff.model.numbers import plural
from agentdiff.model.run import Run
from agentdiff.model.terminal import say
from agentdiff.project.config import current_project
from agentdiff.runner.process.environment import repeat_start_ns
from agentdiff.runner.process.single_port import single_endpoint
from agentdiff.runs.scan import Reader
from agentdiff_collector.access import is_loopback
from agentdiff_collector.redaction import Redaction
from agentdiff_collector.server import find_collector, running_collector
from agentdiff_collector.server.forwarding import Forwarder


@contextmanager
def collector_for(
    location: str, redact: Sequence[str] | None = None, forwarder: Forwarder | None = None
) -> Iterator[str]:
    """One endpoint for gRPC and HTTP: of the store's running collector, else of one started for the block."""
    redaction = current_project().redaction(redact)
    with ExitStack() as stack:
        collector = (None if forwarder else find_collector(location, redaction)) or stack.enter_context(
            running_collector(location, redaction=redaction, forwarder=forwarder)
        )
        yield stack.enter_context(single_endpoint(http=collector.http_endpoint, grpc=collector.grpc_endpoint))


@contextmanager
def forwarding(env: Mapping[str, str], redaction: Redaction) -> Iterator[Forwarder]:
    """Sends copies to the endpoint that `env` names, and says at the end if any were lost."""
    if not (destinations := destinations_in(env)):
        raise AgentdiffError("--forward has nowhere to send a copy. Set OTEL_EXPORTER_OTLP_ENDPOINT.")
    forwarder = Forwarder(destinations, redaction)
    try:
        yield forwarder
    finally:
        if lost := forwarder.close():
            say(
                f"--forward could not send {plural(lost, 'export request')}: {forwarder.failure}",
                style="yellow",
            )


def say_what_is_replaced(env: Mapping[str, str], location: str, *, is_forwarded: bool) -> None:
    """The user's own telemetry backend gets nothing from these runs, which should not come as a surprise."""
    name = next((name for name in ENDPOINT_VARIABLES if env.get(name)), None)
    if name and not is_forwarded and not _is_own_collector(env[name], location):
        say(
            f"Telemetry goes to agentdiff, and not to your {name}. --forward sends a copy there.",
            style="yellow",
        )
    if env.get("OTEL_CONFIG_FILE") or env.get("OTEL_EXPERIMENTAL_CONFIG_FILE"):
        say(
            "The command does not get your OTEL_CONFIG_FILE, which would send its spans elsewhere.",
            style="yellow",
        )


def _is_own_collector(url: str, location: str) -> bool:
    with suppress(ValueError):
        if (parts := urlsplit(url)).hostname and (own := find_collector(location)):
            return is_loopback(parts.hostname) and parts.port in (own.http_port, own.grpc_port)
    return False


def runs_of(repeats: Sequence[str], reader: Reader, ref: str) -> list[Run]:
    """The runs of these processes, which were told to use `ref`. An agent may set another in its code."""
    if runs := [run for run in reader.runs(ref) if run.repeat in repeats]:
        return runs
    since = min((repeat_start_ns(repeat) or 0 for repeat in repeats), default=0)
    others = (summary.ref for summary in reader.refs() if summary.last_ns >= since and summary.ref != ref)
    return [run for other in others for run in reader.runs(other) if run.repeat in repeats]
