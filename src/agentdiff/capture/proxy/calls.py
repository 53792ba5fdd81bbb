"""One request to a model and its response, as the proxy keeps them until the agent's process has ended."""

import json
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import msgspec

from agentdiff.capture.proxy.apis import Api
from agentdiff.capture.proxy.apis.api import Json, Message, Response
from agentdiff.capture.proxy.bodies import events_in, is_event_stream, parsed_json
from agentdiff.model.run import Step

UNREADABLE = (AttributeError, KeyError, IndexError, TypeError, ValueError, RecursionError)
"""What the readers of an API raise when a body is not of the shape that it should have."""

_LONGEST_ERROR = 500

SectionKind = Literal["model", "parameter", "instructions", "tool", "message"]


class Section(NamedTuple):
    """A part of a request, as JSON. The texts are interned, since each request repeats the last one."""

    kind: SectionKind
    key: str
    text: str

    @property
    def value(self) -> Any:
        return json.loads(self.text)


@dataclass(kw_only=True)
class Task:
    """A test or a suite's turn, as the agent's process announced it."""

    name: str
    run_id: str
    trace_id: str
    span_id: str
    workspace: str | None = None
    passed: bool | None = None
    failed_checks: Sequence[str] = ()
    start_ns: int = field(default_factory=time.time_ns)
    end_ns: int | None = None


@dataclass(kw_only=True, eq=False)
class Call:
    api: Api
    provider: str
    path: str
    start_ns: int
    task: Task | None = None
    tags: dict[str, str] = field(default_factory=dict)
    """The attributes that the request's `x-agentdiff-*` headers gave."""
    sections: list[Section] = field(default_factory=list)
    references: Sequence[str] = ()
    is_stateful: bool = False
    is_streamed: bool = False

    status: int | None = None
    content_type: str = ""
    body: str = ""
    response: Response = field(default_factory=Response)
    failure: str | None = None
    """Why the response did not arrive whole."""
    answered_ns: int | None = None
    """When the response began."""
    end_ns: int | None = None
    is_refused: bool = False
    """The proxy turned it down, because of the spend limit, and the provider never saw it."""
    is_replayed: bool = False

    def read_request(self, text: str) -> None:
        in_path = (found := self.api.path.search(self.path)) and found.groupdict().get("model")
        try:
            body = ({"model": in_path} if in_path else {}) | parsed_json(text)
            self.sections = list(_sections(self.api, body))
            self.references, self.is_stateful = (
                list(map(str, self.api.read_references(body))),
                self.api.is_stateful(body),
            )
            self.is_streamed = body.get("stream") is True or ":stream" in self.path
        except UNREADABLE:
            self.sections = [Section("parameter", "body", json.dumps(text))]

    def read_response(self, text: str) -> None:
        self.body = text
        try:
            parsed = list(events_in(text)) if is_event_stream(text) else parsed_json(text)
            # Without `alt=sse`, Gemini streams one JSON array.
            whole = self.api.join_events(parsed) if isinstance(parsed, list) else parsed
            self.response = self.api.read_response(whole)
        except UNREADABLE:
            return
        # Clients hang up as soon as they have read the last event, which is no failure.
        if whole is not parsed and any(message["finish_reason"] for message in self.response.messages):
            self.failure = None

    def values(self, kind: SectionKind) -> list[Any]:
        return [section.value for section in self.sections if section.kind == kind]

    @property
    def model(self) -> str | None:
        return next(map(str, self.values("model")), None)

    @property
    def error(self) -> tuple[str, str] | None:
        """The type and the message of its failure."""
        error = self.response.error
        told = str(error.get("message") or error if isinstance(error, dict) else error or "")
        if self.status is not None and self.status >= 400:
            return str(self.status), (told or self.body)[:_LONGEST_ERROR]
        if error:
            kind = isinstance(error, dict) and (error.get("code") or error.get("type"))
            return str(kind or "error"), told[:_LONGEST_ERROR]
        return ("incomplete_response", self.failure) if self.failure else None

    def as_step(self) -> Step:
        """The request with what its price depends on."""
        usage = self.response.usage
        return Step(
            kind="llm",
            name=self.response.model or self.model or "",
            provider=self.provider,
            start_ns=self.start_ns,
            is_error=self.error is not None,
            input_tokens=usage.input,
            output_tokens=usage.output,
            cache_read_tokens=usage.cache_read,
            cache_write_tokens=usage.cache_write,
            reasoning_tokens=usage.reasoning,
            cost_usd=usage.cost_usd,
            usage_details=usage.details,
        )


def read_message(api: Api, section: Section) -> Message:
    """One item of a request's history. An item that cannot be read has no parts."""
    try:
        message = api.read_message(section.value)
        return message | {"role": str(message["role"])}
    except UNREADABLE:
        return {"role": "user", "parts": []}


def read_tools(api: Api, section: Section) -> list[Json]:
    try:
        return api.read_tool(section.value)
    except UNREADABLE:
        return []


def _sections(api: Api, body: Json) -> Iterator[Section]:
    for key, value in body.items():
        kind: SectionKind
        if key == api.history_key or key in ("tools", "functions"):
            kind = "message" if key == api.history_key else "tool"
            items = value if isinstance(value, list) else [] if value is None else [value]
        else:
            kind = (
                "model" if key == "model" else "instructions" if key in api.instruction_keys else "parameter"
            )
            items = [value]
        for item in items:
            yield Section(kind, key, sys.intern(msgspec.json.encode(item).decode()))
