"""Damaged input gives records that can be stored, or `InvalidInput`. Nothing else, whatever the damage."""

import gzip
import json
import random
from contextlib import suppress

import pyarrow as pa
import pytest
from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from agentdiff_collector.errors import InvalidInput
from agentdiff_collector.files import read_file
from agentdiff_collector.otlp import Signal, gather, json_items, protobuf_items
from agentdiff_collector.otlp.encode import requests_of, to_json
from agentdiff_collector.records import Event, Link, Log, Origin
from agentdiff_collector.redaction import Redaction
from agentdiff_collector.rows import table_of
from tests.collector.files.forms import console_output, framed
from tests.collector.payloads import SPAN_ID, TRACE_ID, damaged
from tests.support.collector import span

VALUES = {
    "text": "é😀",
    "json": '{"token": [1]}',
    "n": 7,
    "x": 0.5,
    "on": True,
    "raw": b"\1",
    "m": {"k": [1]},
}
SPAN = span(
    attributes=VALUES, kind=2, events=[Event(name="e")], links=[Link(trace_id=TRACE_ID, span_id=SPAN_ID)]
)
REQUESTS = requests_of([SPAN, span(2), Log(origin=Origin(scope_name="s"), body=VALUES, observed_ns=5)])
PROTOBUF = [request.SerializeToString() for request in REQUESTS]
JSON = [to_json(request).encode() for request in REQUESTS]
ODD_VALUES = [
    None,
    True,
    -1,
    2**70,
    10**400,
    1.5,
    1e308,
    "",
    "NaN",
    "²",
    "=",
    "\ud83d",
    [],
    [None],
    {},
    {"a": 1},
]
REDACTION = Redaction(["secrets", "content"], fingerprint_key="k" * 16)

pytestmark = pytest.mark.parametrize("rounds", [400, pytest.param(20_000, marks=pytest.mark.slow)])


def check_storable(records):
    assert table_of(records).num_rows == len(records)
    requests_of(records)
    assert table_of(REDACTION.apply(records)).num_rows == len(records)
    return len(records)


def with_an_odd_value(node, chance):
    if not isinstance(node, dict | list) or not node or chance.random() < 0.08:
        return chance.choice(ODD_VALUES)
    key = chance.choice(list(node) if isinstance(node, dict) else range(len(node)))
    node[key] = with_an_odd_value(node[key], chance)
    return node


def test_damaged_protobuf_is_read_as_the_library_reads_it(rounds):
    chance, compared = random.Random(1), 0
    for _ in range(rounds):
        body = damaged(PROTOBUF[0], chance)
        with suppress(InvalidInput, DecodeError):
            records, rejected, _ = gather(protobuf_items(body, Signal.TRACES))
            check_storable(records)
            whole = ExportTraceServiceRequest.FromString(body)
            sent = [s for part in whole.resource_spans for scope in part.scope_spans for s in scope.spans]
            assert len(records) + rejected == len(sent)
            compared += 1
    assert compared > rounds / 40


def test_damaged_json_is_refused_or_can_be_stored(rounds):
    chance, kept = random.Random(2), 0
    for _ in range(rounds):
        sound = chance.choice(JSON)
        for body in (
            damaged(sound, chance),
            json.dumps(with_an_odd_value(json.loads(sound), chance)).encode(),
        ):
            with suppress(InvalidInput):
                kept += check_storable(gather(json_items(body)).records)
    assert kept > rounds / 4


def test_damaged_files_are_refused_or_can_be_stored(rounds, tmp_path):
    chance, path, kept = random.Random(3), tmp_path / "traces", 0
    console = console_output()[1]
    printed = json.JSONDecoder().raw_decode(console)[0]
    forms = [
        b"".join(PROTOBUF),
        b"\n".join(JSON),
        gzip.compress(b"\n".join(JSON), mtime=0),
        framed(PROTOBUF),
        framed(pa.compress(message, "zstd", asbytes=True) for message in JSON),
        console.encode(),
        JSON[0].decode().encode("utf-16"),
    ]
    for _ in range(rounds):
        odd = json.dumps(with_an_odd_value(json.loads(json.dumps(printed)), chance)).encode()
        path.write_bytes(odd if chance.random() < 0.2 else damaged(chance.choice(forms), chance))
        with suppress(InvalidInput):
            for batch in read_file(path):
                kept += check_storable(batch)
    assert kept > rounds / 4
