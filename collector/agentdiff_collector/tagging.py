"""Tags that come from beside the records. They become attributes, so nothing downstream knows of them."""

from collections.abc import Iterable, Mapping
from urllib.parse import unquote

from agentdiff_collector.records import Origin, Record

_REF = "agentdiff.ref"
_HEADERS = {
    "x-agentdiff-ref": _REF,
    "x-agentdiff-run-id": "agentdiff.run_id",
    "x-agentdiff-task": "agentdiff.task",
    "x-agentdiff-repeat": "agentdiff.repeat",
    "x-agentdiff-workspace": "agentdiff.workspace",
}


def tag_headers(headers: Mapping[str, str]) -> dict[str, str]:
    """Those of a request's headers that are tags."""
    return {header: headers[header] for header in _HEADERS if header in headers}


def add_header_tags(records: list[Record], headers: Mapping[str, str]) -> None:
    """Give each resource the request's tags, unless it has its own."""
    tags = {key: _text(headers[header]) for header, key in _HEADERS.items() if headers.get(header)}
    for origin in origins_of(records) if tags else ():
        origin.resource |= {key: tag for key, tag in tags.items() if origin.resource.get(key) in (None, "")}


def override_ref(records: list[Record], ref: str) -> None:
    for origin in origins_of(records):
        origin.resource = origin.resource | {_REF: ref}
    for record in records:
        if _REF in record.attributes:
            record.attributes[_REF] = ref


def origins_of(records: list[Record]) -> Iterable[Origin]:
    return {id(record.origin): record.origin for record in records}.values()


def _text(header: str) -> str:
    """Headers carry only ASCII safely, so other text comes percent-encoded."""
    return unquote(header.encode(errors="replace").decode())
