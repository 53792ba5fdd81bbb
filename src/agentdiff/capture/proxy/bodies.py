"""Reads the body of an HTTP message: its compression, and the server-sent events in a stream."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec
import pyarrow as pa

# Arrow's gzip codec also reads the zlib format, which HTTP calls deflate.
_CODECS = {"gzip": "gzip", "x-gzip": "gzip", "deflate": "gzip", "br": "brotli", "zstd": "zstd"}
EVENT_END = re.compile(r"(\r\n\r\n|\n\n|\r\r)")
_DATA = re.compile(r"(?:^|(?<=[\r\n]))data: ?([^\r\n]*)")


def text_of(body: bytes, encoding: str | None) -> str:
    """The body as text. One that cannot be decompressed is read as empty."""
    if codec := _CODECS.get((encoding or "").strip().lower()):
        try:
            body = pa.CompressedInputStream(pa.BufferReader(body), codec).read()
        except OSError:
            return ""
    return body.decode("utf-8-sig", errors="replace")


def parsed_json(text: str) -> Any:
    """JavaScript can cut a text inside a surrogate pair. The half that is left becomes a question mark."""
    try:
        return msgspec.json.decode(text)
    except msgspec.DecodeError:
        return json.loads(json.dumps(json.loads(text), ensure_ascii=False).encode(errors="replace"))


def is_event_stream(text: str) -> bool:
    """Goes by the text, since some compatible servers send a stream as `text/plain` or as JSON."""
    return text.lstrip().startswith(("data:", "event:", "id:", "retry:", ":"))


def events_in(text: str) -> Iterator[dict[str, Any]]:
    return filter(None, map(data_of, EVENT_END.split(text)[::2]))


def data_of(event: str) -> dict[str, Any] | None:
    """The JSON object in one event. A comment, `[DONE]` and an event that was cut off have none."""
    with suppress(ValueError):
        if isinstance(data := parsed_json("\n".join(_DATA.findall(event))), dict):
            return data
    return None


def with_data(event: str, data: dict[str, Any]) -> str:
    """The event with another JSON object in it."""
    others = [line for line in re.split(r"\r\n|\r|\n", event) if not line.startswith("data:")]
    return "\n".join([*others, f"data: {msgspec.json.encode(data).decode()}"])
