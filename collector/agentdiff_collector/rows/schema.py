"""The stored row: one schema for spans and logs."""

from typing import Any

import msgspec
import pyarrow as pa

from agentdiff_collector.rows.inexact import Inexact

SCHEMA = pa.schema(
    [
        pa.field("record_id", pa.int64(), nullable=False),
        pa.field("is_log", pa.bool_(), nullable=False),
        pa.field("trace_id", pa.string()),
        pa.field("span_id", pa.string()),
        pa.field("parent_span_id", pa.string()),
        pa.field("name", pa.string(), nullable=False),
        pa.field("start_ns", pa.int64(), nullable=False),
        pa.field("end_ns", pa.int64(), nullable=False),
        pa.field("ref", pa.string()),
        pa.field("run_id", pa.string()),
        pa.field("kind", pa.int32(), nullable=False),
        pa.field("status_code", pa.int32(), nullable=False),
        pa.field("status_message", pa.string(), nullable=False),
        pa.field("facts", pa.string(), nullable=False),
        pa.field("facts_version", pa.int32(), nullable=False),
        pa.field("attributes", pa.string(), nullable=False),
        pa.field("resource", pa.string(), nullable=False),
        pa.field("scope", pa.string(), nullable=False),
        pa.field("events", pa.string(), nullable=False),
        pa.field("links", pa.string(), nullable=False),
        pa.field("body", pa.string()),
        pa.field("extra", pa.string(), nullable=False),
    ]
)

JSON_COLUMNS = ("facts", "attributes", "resource", "scope", "events", "links", "body", "extra")

NO_FACTS = 0
"""The `facts_version` of a row that was stored in a burst, before its facts were worked out."""

Key = tuple[str, int, int]
"""Trace id, start and record id: the order of rows in every file."""


class Scope(msgspec.Struct, omit_defaults=True, gc=False):
    name: str = ""
    version: str = ""
    attributes: dict[str, Any] = {}
    schema_url: str = ""
    dropped_attributes: int = 0


class Extra(msgspec.Struct, omit_defaults=True, gc=False):
    """What OTLP carries and few queries want."""

    flags: int = 0
    trace_state: str = ""
    dropped_attributes: int = 0
    dropped_events: int = 0
    dropped_links: int = 0
    start_ns: int | None = None
    end_ns: int | None = None
    time_ns: int = 0
    observed_ns: int = 0
    severity_number: int = 0
    severity_text: str = ""
    resource_schema_url: str = ""
    resource_dropped_attributes: int = 0
    inexact: list[Inexact] = []
