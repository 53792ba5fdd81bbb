"""The collector's errors in the words of each protocol.

Exporters retry only what the specification calls retryable, so a 500 would lose the batch.
https://opentelemetry.io/docs/specs/otlp/#failures
"""

from typing import NamedTuple

from google.protobuf.message import Message
from google.rpc.error_details_pb2 import RetryInfo
from google.rpc.status_pb2 import Status
from grpc import StatusCode
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceResponse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from agentdiff_collector import limits
from agentdiff_collector.errors import InvalidInput, TooLarge, Unavailable
from agentdiff_collector.otlp import Signal

_GRPC_CODES = {
    400: StatusCode.INVALID_ARGUMENT,
    401: StatusCode.UNAUTHENTICATED,
    403: StatusCode.PERMISSION_DENIED,
    404: StatusCode.NOT_FOUND,
    405: StatusCode.UNIMPLEMENTED,
    408: StatusCode.DEADLINE_EXCEEDED,
    413: StatusCode.RESOURCE_EXHAUSTED,
    415: StatusCode.INVALID_ARGUMENT,
    503: StatusCode.UNAVAILABLE,
}


class Receipt(NamedTuple):
    """What became of a request that was understood. All but the rejected records are durable."""

    stored: int = 0
    rejected: int = 0
    message: str = ""


class Failure(Exception):
    """A request that is not acknowledged, with its HTTP status."""

    def __init__(self, http_status: int, message: str) -> None:
        super().__init__(message)
        self.http_status = http_status
        self.grpc_code = _GRPC_CODES[http_status]
        self.retryable = http_status == 503

    def status(self) -> Message:
        status = Status(code=self.grpc_code.value[0], message=str(self).encode(errors="replace"))
        if self.retryable:
            status.details.add().Pack(retry_info())
        return status  # type: ignore[no-any-return]


def failure_of(error: Exception) -> Failure:
    match error:
        case Failure():
            return error
        case TooLarge():
            return Failure(413, str(error))
        case InvalidInput():
            return Failure(400, str(error))
        case Unavailable():
            return Failure(503, str(error))
    return Failure(503, f"the collector could not store the request: {type(error).__name__}")


def overloaded() -> Unavailable:
    return Unavailable("the collector is overloaded. Retry shortly.")


def too_large() -> TooLarge:
    return TooLarge(f"the request is over {limits.in_mib(limits.REQUEST_BYTES)}. Send smaller batches.")


def retry_info() -> Message:
    return RetryInfo(retry_delay={"seconds": limits.RETRY_SECONDS})  # type: ignore[no-any-return]


def response_of(signal: Signal, receipt: Receipt) -> Message:
    if signal is Signal.METRICS:
        return ExportMetricsServiceResponse()
    if signal is Signal.TRACES:
        traces = ExportTraceServiceResponse()
        if receipt.rejected:
            traces.partial_success.rejected_spans = receipt.rejected
            traces.partial_success.error_message = receipt.message
        return traces
    logs = ExportLogsServiceResponse()
    if receipt.rejected:
        logs.partial_success.rejected_log_records = receipt.rejected
        logs.partial_success.error_message = receipt.message
    return logs
