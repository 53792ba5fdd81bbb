import grpc
import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from agentdiff_collector import limits
from agentdiff_collector.records import Log, Origin
from tests.support.collector import call, serialized, span, stored


def test_spans_and_logs_are_stored_and_metrics_dropped(collector, store):
    log = Log(origin=Origin(), body="Hi", time_ns=5)
    assert call(collector, serialized(span()), compression=grpc.Compression.Gzip) == b""
    assert call(collector, serialized(log), signal="logs", compression=grpc.Compression.Deflate) == b""
    assert call(collector, serialized(span(2)), signal="metrics") == call(collector, b"") == b""
    assert stored(store) == [log, span()]


def test_a_batch_past_grpcs_default_of_4_mib_is_accepted(collector, store):
    sent = [span(number, attributes={"document": "x" * limits.MIB}) for number in range(1, 7)]
    call(collector, serialized(*sent))
    assert stored(store) == sent


def test_bad_spans_give_a_partial_success(collector, store):
    answer = call(collector, serialized(span(1), span(2, span_id="01")))
    assert ExportTraceServiceResponse.FromString(answer).partial_success.rejected_spans == 1
    assert stored(store) == [span(1)]


def test_an_undecodable_request_is_an_invalid_argument(collector):
    with pytest.raises(grpc.RpcError) as refused:
        call(collector, b"garbage")
    assert refused.value.code() == grpc.StatusCode.INVALID_ARGUMENT
    assert "protobuf" in refused.value.details()


@pytest.mark.parametrize("compression", [None, grpc.Compression.Gzip])
def test_an_oversized_request_exhausts_resources_with_no_retry_info(start, monkeypatch, compression):
    monkeypatch.setattr(limits, "REQUEST_BYTES", limits.MIB)
    with pytest.raises(grpc.RpcError) as refused:
        call(start(), serialized(span(name="x" * 2 * limits.MIB)), compression=compression)
    assert refused.value.code() == grpc.StatusCode.RESOURCE_EXHAUSTED
    assert "RetryInfo" not in str(refused.value.trailing_metadata())


def test_metadata_tags_the_spans(collector, store):
    call(collector, serialized(span(ref=None)), headers={"x-agentdiff-ref": "pr-7", "other-bin": b"\xff"})
    assert stored(store)[0].origin.resource == {"agentdiff.ref": "pr-7"}
