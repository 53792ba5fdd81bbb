"""Every stated limit. Each lies above what real exporters send, and bounds what one sender can cost."""

MIB = 1 << 20

REQUEST_BYTES = 64 * MIB
"""One request, both as sent and after decompression."""
EXPANDED_BYTES = 128 * MIB
"""One request once every record has its own copy of its resource and scope, as it does in the store."""
RECORD_BYTES = 32 * MIB
"""One span or log record, and so any attribute."""
RECORDS = 100_000
"""Spans or log records in one request."""
VALUES = 2_000_000
"""Attributes, array items, events and links in one request. Two bytes of protobuf can cost 100 in memory."""
NESTING = 30
"""Arrays and maps inside one another. Protobuf's own parser stops soon after."""
REFS = 256
"""Distinct refs in one request. Each costs a file."""
DOCUMENT_BYTES = 1024 * MIB
"""One JSON document or length-prefixed message in a file."""

CONNECTIONS = 512
"""Open connections on each port."""
CALLS_PER_CONNECTION = 8
"""Further gRPC calls wait in the client."""
HEADER_SECONDS = 10.0
"""For a handshake, and for a new HTTP connection to send its first headers."""
BODY_SECONDS = 30.0
"""For a request's body to arrive."""
IDLE_SECONDS = 120.0
"""Between requests on one connection."""

PENDING_BYTES = 24 * MIB
"""Requests held in memory until they are durable. One request at a time may go past it."""
QUEUE_SECONDS = 5.0
"""For a request to find room among those. Exporters give up after ten seconds by default."""
RETRY_SECONDS = 1
"""The delay that a retryable answer asks for."""


def in_mib(size: int) -> str:
    return f"{size / MIB:g} MiB"
