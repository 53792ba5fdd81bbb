import gzip
import json

import pyarrow as pa
import pytest
from opentelemetry.exporter.otlp.proto.common.log_encoder import encode_logs
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest

from agentdiff_collector import limits
from agentdiff_collector.errors import InvalidInput
from agentdiff_collector.files import Progress, read_file
from agentdiff_collector.otlp import Signal
from agentdiff_collector.otlp.encode import requests_of, to_json
from agentdiff_collector.records import Log, Origin
from tests.collector.files.forms import console_output, framed
from tests.collector.payloads import decoded, json_request, json_span
from tests.support.collector import serialized, span

RECORDS = [
    span(1, attributes={"text": "café 😀"}),
    Log(origin=Origin(resource={"service.name": "s"}), body={"content": "Hi"}, observed_ns=7),
    span(2),
]
METRIC = {"name": "sixteen.letters.", "description": "8 chars.", "sum": {"data_points": [{"as_int": 1}]}}
METRICS = ExportMetricsServiceRequest(resource_metrics=[{"scope_metrics": [{"metrics": [METRIC]}]}])
REQUESTS = [request for record in RECORDS for request in requests_of([record])] + [METRICS]
PROTOBUF = [request.SerializeToString() for request in REQUESTS]
JSON = [json.dumps(json.loads(to_json(request)), ensure_ascii=False).encode() for request in REQUESTS]
LINES = b"\n".join(JSON) + b"\n"


def zstd(data):
    return pa.compress(data, "zstd", asbytes=True)


FORMS = {
    "JSON lines": LINES,
    "JSON lines among blank ones, with no final newline": b"\n" + b"\n \n".join(JSON),
    "JSON lines from Windows": b"\xef\xbb\xbf" + LINES.replace(b"\n", b"\r\n"),
    "JSON lines through PowerShell": LINES.decode().encode("utf-16"),
    "JSON back to back": b"".join(JSON),
    "indented JSON": "\n".join(json.dumps(json.loads(line), indent=2) for line in JSON).encode(),
    "a JSON array": json.dumps(list(map(json.loads, JSON)), indent=1).encode(),
    "protobuf back to back": b"".join(PROTOBUF),
    "file exporter, proto": framed([b"", *PROTOBUF]),
    "file exporter, proto and zstd": framed(map(zstd, PROTOBUF)),
    "file exporter, JSON and zstd": framed(map(zstd, JSON)),
    "file exporter, native zstd of JSON": b"".join(zstd(line + b"\n") for line in JSON),
    "file exporter, native zstd of proto": zstd(framed(PROTOBUF)),
    "gzip in several members": b"".join(gzip.compress(line + b"\n") for line in JSON),
    "gzip of protobuf": gzip.compress(b"".join(PROTOBUF)),
}


@pytest.fixture
def read(tmp_path):
    """The records of a file with this content, and the error that followed them."""

    def read(content, progress=None):
        path, records = tmp_path / "traces", []
        path.write_bytes(content)
        try:
            for batch in read_file(path, progress):
                records += batch
        except InvalidInput as error:
            return records, str(error).replace(str(path), "FILE")
        return records, None

    return read


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_records_and_drops_metrics(read, form):
    assert read(FORMS[form]) == (RECORDS, None)


def test_protobuf_that_begins_like_a_blank_line_and_a_brace_is_still_protobuf(read):
    sent = next(s for n in range(99) if serialized(s := span(name="x" * n)).startswith(b"\n{"))
    assert read(serialized(sent)) == ([sent], None)


def test_a_document_longer_than_any_buffer_is_read_whole(read):
    sent = [span(number) for number in range(1, 2001)]
    assert read(json.dumps(json.loads(to_json(requests_of(sent)[0])), indent=4).encode()) == (sent, None)


@pytest.mark.parametrize(
    "between", ["", "Thinking...\n{'not': 'JSON'}\n[1/3] {\n" + '{"answer": 42}\nno newline: ']
)
def test_console_output_gives_what_otlp_would_to_the_microsecond(read, between):
    (sdk_spans, sdk_logs), printed = console_output(between)
    (chat, log, agent), error = read(printed.encode())
    assert error is None
    for found, sent in zip((chat, agent), decoded(encode_spans(sdk_spans), Signal.TRACES), strict=True):
        for name in (
            "trace_id",
            "span_id",
            "parent_span_id",
            "name",
            "kind",
            "status_code",
            "status_message",
        ):
            assert getattr(found, name) == getattr(sent, name)
        assert (found.attributes, found.origin.resource) == (sent.attributes, sent.origin.resource)
        assert abs(found.start_ns - sent.start_ns) < 2000 and abs(found.end_ns - sent.end_ns) < 2000
    assert (chat.events[0].attributes, chat.links[0].span_id) == ({"attempt": 2}, agent.span_id)
    (sent,) = decoded(encode_logs(sdk_logs), Signal.LOGS)
    assert (log.span_id, log.event_name, log.body) == (sent.span_id, sent.event_name, sent.body)


def test_console_output_that_is_cut_short_names_the_line(read):
    printed = console_output()[1]
    records, error = read(printed[:-40].encode())
    assert len(records) == 2
    assert error.startswith(
        f"FILE, line {printed[:-40].rstrip().count(chr(10)) + 1}: the file ends in the middle"
    )


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (JSON[0][:60], "cut short"),
        (b'{"resourceSpans": [', "cut short"),
        (b'{"resourceSpans": [}', "expecting value at column 20"),
        (b'{"resourceSpans": 7}', "$.resourceSpans"),
        (b"garbage", "not valid JSON"),
        (b'{"hello": 1}', "neither OTLP JSON"),
        (b"[" * 100_000, "nested too deeply"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_line_is_named_with_its_cause_and_the_others_are_kept(read, line, cause):
    records, error = read(b"\n".join([JSON[0], line, *JSON[1:]]))
    assert records == RECORDS
    assert error.startswith("FILE, line 2: ") and cause in error and "\n" not in error


@pytest.mark.parametrize(
    ("content", "where"),
    [
        (b"\n".join(JSON[:3])[:-9], "FILE, line 3: the file ends in the middle"),
        (framed(PROTOBUF[:3])[:-9], "FILE, message 3: the file ends in the middle"),
        (
            b"".join(PROTOBUF[:3])[:-9],
            f"FILE, byte {len(PROTOBUF[0] + PROTOBUF[1])}: the file ends in the middle",
        ),
    ],
    ids=["lines", "framed", "protobuf"],
)
def test_a_file_that_is_still_being_written_gives_its_whole_records(read, content, where):
    records, error = read(content)
    assert records == RECORDS[:2]
    assert error.startswith(where)


@pytest.mark.parametrize("compress", [gzip.compress, zstd])
def test_a_compressed_stream_that_is_cut_short_gives_what_came_before(read, compress):
    sent = [span(number) for number in range(1, 501)]
    lines = [to_json(requests_of([each])[0]).encode() + b"\n" for each in sent]
    records, error = read(compress(b"".join(lines[:-1])) + compress(lines[-1])[:30])
    assert len(records) > 480 and records == sent[: len(records)]
    assert "cut short" in error


def test_a_span_in_a_legacy_encoding_is_rejected_and_not_misread(read):
    progress = Progress()
    assert read(LINES.decode().encode("cp1252", "replace"), progress) == (RECORDS[1:], None)
    assert progress.first_rejection.startswith("line 1: ") and "UTF-8" in progress.first_rejection


def test_a_bad_span_is_counted_with_its_line_and_the_rest_is_read(read):
    progress = Progress()
    records, error = read(JSON[0] + b"\n" + json_request(json_span(traceId="1"), json_span()), progress)
    assert (len(records), error, progress.rejected) == (2, None, 1)
    assert progress.first_rejection.startswith("line 2: the trace id")


@pytest.mark.parametrize(
    "content", [b"name,tokens\n" * 50, b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", b'{"a": 1}', b"[1]"]
)
def test_a_file_of_something_else_gets_one_error(read, content):
    records, error = read(content)
    assert records == []
    assert error.startswith("FILE, line 1: ") and "\n" not in error


@pytest.mark.parametrize(
    "content", [gzip.compress(b'{"a": "' + b"x" * 9000), framed([zstd(b"\n" * 9000)])], ids=["gzip", "zstd"]
)
def test_a_file_that_expands_past_the_limit_is_refused(read, content, monkeypatch):
    monkeypatch.setattr(limits, "DOCUMENT_BYTES", 5000)
    assert "one request takes over" in read(content)[1]
