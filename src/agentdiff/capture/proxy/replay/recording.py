"""The responses that one repeat got, each with a description of its request, and the files that keep them."""

import gzip
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from hashlib import sha256
from pathlib import Path
from typing import Any
from uuid import NAMESPACE_OID, uuid5

import msgspec

from agentdiff.capture.proxy.apis import Api
from agentdiff.capture.proxy.calls import Call, Section, read_message, read_tools
from agentdiff.capture.proxy.replay.volatile import Masked, masked
from agentdiff.model.conventions import as_text
from agentdiff.model.replay import DifferenceKind
from agentdiff_collector.records import Origin, Span
from agentdiff_collector.redaction import Redaction

_ORDER = ("model", "instructions", "tool", "parameter", "message")


class MaskedSection(msgspec.Struct, frozen=True, array_like=True):
    """One section of a request, without its text."""

    kind: DifferenceKind
    subject: str | None
    content: Masked


class MaskedRequest(msgspec.Struct, frozen=True, kw_only=True):
    task: str | None
    path: str
    references: tuple[str, ...]
    """These name what the provider has stored, so another id is another request."""
    fields: tuple[MaskedSection, ...]
    time_ns: int

    @property
    def key(self) -> tuple[Any, ...]:
        """Equal for two requests that differ in nothing but volatile values."""
        return self.path, self.references, *(field.content.digest for field in self.fields)

    @property
    def values(self) -> list[str]:
        return [value for field in self.fields for value in field.content.values]


class RecordedCall(msgspec.Struct, frozen=True, kw_only=True, eq=False):
    request: MaskedRequest
    run: str | None
    """The id of its run. None for a request that is no step, such as one for embeddings."""
    status: int
    content_type: str
    body: str


def describe_request(call: Call, workspace: str) -> MaskedRequest:
    workspaces = tuple(filter(None, [call.task and call.task.workspace, workspace]))
    tool_names: dict[str, str] = {}
    # The order of a body's keys means nothing. The history comes last, since the rest is what shapes it.
    sections = sorted(call.sections, key=lambda each: (_ORDER.index(each.kind), each.key))
    return MaskedRequest(
        task=call.task.name if call.task else call.tags.get("agentdiff.task"),
        path=found[0].rpartition("/")[2].rpartition(":")[2]
        if (found := call.api.path.search(call.path))
        else "",
        references=tuple(call.references),
        fields=tuple(
            MaskedSection(
                *_label(call, each, tool_names),
                masked(f"{each.key} {_with_uuids(call.api, each)}", workspaces),
            )
            for each in sections
        ),
        time_ns=call.start_ns,
    )


@lru_cache(maxsize=4096)
def _with_uuids(api: Api, section: Section) -> str:
    """Spell each tool call's id as a UUID. Some clients make up ids that cannot be told from words."""
    text = section.text
    for part in read_message(api, section)["parts"] if section.kind == "message" else ():
        if call_id := part.get("id"):
            text = text.replace(f'"{call_id}"', f'"{uuid5(NAMESPACE_OID, call_id)}"')
    return text


def _label(call: Call, section: Section, tool_names: dict[str, str]) -> tuple[DifferenceKind, str | None]:
    """What the section is, for the report. `tool_names` collects the tool that each call id belongs to."""
    if section.kind == "tool":
        return "tool_definition", ", ".join(
            str(tool["name"]) for tool in read_tools(call.api, section)
        ) or None
    if section.kind == "parameter":
        return "parameters", section.key
    if section.kind != "message":
        return "model" if section.kind == "model" else "prompt", None
    message = read_message(call.api, section)
    tool_names |= {str(p["id"]): str(p["name"]) for p in message["parts"] if p["type"] == "tool_call"}
    if results := [part for part in message["parts"] if part["type"] == "tool_call_response"]:
        names = (part.get("name") or tool_names.get(str(part["id"])) for part in results)
        return "tool_result", ", ".join(dict.fromkeys(map(str, filter(None, names)))) or None
    return (
        ("prompt", None) if message["role"] in ("system", "developer") else ("message", str(message["role"]))
    )


def entry_of(call: Call, run: str | None, workspace: str) -> RecordedCall | None:
    """None if the call cannot be replayed: its response was not whole, or the provider kept its state."""
    if call.status is None or call.failure or call.is_refused or call.is_stateful:
        return None
    request = describe_request(call, workspace)
    return RecordedCall(
        request=request, run=run, status=call.status, content_type=call.content_type, body=call.body
    )


def may_be_stored(call: Call, entry: RecordedCall, redaction: Redaction) -> bool:
    """Whether redaction finds nothing in the entry. A redacted response would be of no use to the agent.

    The messages are checked as well as the body, because a stream can split a secret between two events.
    """
    if not redaction.digest:
        return True
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.output.messages": as_text(call.response.messages),
        "gen_ai.completion": entry.body,
        "gen_ai.prompt": as_text([entry.request.task, *entry.request.values]),
    }
    probe = Span(origin=Origin(), trace_id="", span_id="", attributes=dict(attributes))
    return redaction.apply([probe])[0].attributes == attributes


class Recordings:
    """A folder with one file for each repeat, grouped by ref."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def save(self, ref: str, repeat: str, entries: Sequence[RecordedCall]) -> None:
        if entries:
            path = self._folder_of(ref) / f"{repeat}.json.gz"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(gzip.compress(msgspec.json.encode(entries), compresslevel=3))

    def of_repeat(self, ref: str, repeat: str) -> list[RecordedCall]:
        return list(_read([self._folder_of(ref) / f"{repeat}.json.gz"]))

    def of_ref(self, ref: str) -> list[RecordedCall]:
        """The entries of all its repeats, the newest repeat first."""
        return list(_read(sorted(self._folder_of(ref).glob("*.json.gz"), reverse=True)))

    def _folder_of(self, ref: str) -> Path:
        return self._folder / sha256(ref.encode(errors="replace")).hexdigest()[:32]


def _read(paths: Iterable[Path]) -> Iterator[RecordedCall]:
    """A file that is missing or damaged gives nothing, so that its requests go to the provider."""
    for path in paths:
        with suppress(OSError, EOFError, zlib.error, msgspec.DecodeError):
            yield from msgspec.json.decode(gzip.decompress(path.read_bytes()), type=list[RecordedCall])
