"""Keeps only keyed fingerprints of content: equal values stay equal, and none can be read or guessed.

A record is read into its facts first, while it can be understood. Then everything is replaced but for the
names and counts listed here, so a dialect or a field that is added later cannot leak by being overlooked.
"""

import re
from hashlib import blake2b, sha256
from typing import Any

import msgspec
from msgspec.structs import replace

from agentdiff_collector.normalize import FACTS_KEY, Facts, facts_of, masked, tags_of
from agentdiff_collector.records import Attributes, Record, Span
from agentdiff_collector.redaction.scrubber import MARKER
from agentdiff_collector.tagging import origins_of

KEY_ID = "agentdiff.fingerprint_key_id"

_CLEAR_FACTS = frozenset(
    {"kind", "name", "dialect", "scope", "service", "agent", "role", "case", "skill", "gaps", "version"}
    | {"run_id", "task", "repeat", "conversation", "id", "call_id", "response_id", "model", "provider"}
    | {"tool_definitions", "fingerprint_key", "finish_reason", "details"}
)
_PROMPTS = frozenset({"prompt", "system_prompt"})
_CLEAR_ATTRIBUTES = frozenset(
    {"agentdiff.ref", "agentdiff.run_id", "agentdiff.task", "agentdiff.repeat", "test.case.name", KEY_ID}
    | {"service.name", "deployment.environment", "deployment.environment.name"}
    | {"telemetry.sdk.name", "telemetry.sdk.language", "telemetry.sdk.version"}
)
_PARAMETER_NAME = re.compile(r"[A-Za-z_][A-Za-z_-]{0,62}\d{0,2}")
_FINGERPRINT = re.compile(r"fp:[a-p]{20}")
# Letters only: what looks like an id or a number would be masked, or taken for noise, further on.
_LETTERS = str.maketrans("0123456789abcdef", "abcdefghijklmnop")


class Fingerprinter:
    def __init__(self, key: str) -> None:
        self._key = sha256(key.encode(errors="surrogateescape")).digest()
        self.key_id = self._of("the id of this key")

    def replace_content(self, records: list[Record]) -> None:
        read = [(facts_of(record), tags_of(record).ref) for record in records]
        origins = {
            id(origin): replace(
                origin,
                resource=self._attributes(origin.resource) | {KEY_ID: self.key_id},
                scope_attributes=self._attributes(origin.scope_attributes),
            )
            for origin in origins_of(records)
        }
        for record, (facts, ref) in zip(records, read, strict=True):
            # Records that were exported from a store keep the fingerprints that they have.
            facts.fingerprint_key = facts.fingerprint_key or self.key_id
            record.origin = origins[id(record.origin)]
            record.attributes = self._attributes(record.attributes)
            record.attributes[FACTS_KEY] = msgspec.json.encode(self._facts(facts, facts.workspace)).decode()
            if ref is not None:
                record.attributes["agentdiff.ref"] = ref
            if isinstance(record, Span):
                self._replace_in_span(record, facts)
            else:
                record.body = record.body if record.body is None else self._of(record.body)

    def _replace_in_span(self, span: Span, facts: Facts) -> None:
        subject = facts.name or facts.model or ""
        span.name = f"{facts.kind} {subject}".strip() if facts.kind else self._of(span.name)
        span.status_message = span.status_message and self._of(span.status_message)
        span.trace_state = ""
        for event in span.events:
            event.name, event.attributes = self._of(event.name), self._attributes(event.attributes)
        for link in span.links:
            link.trace_state, link.attributes = "", self._attributes(link.attributes)

    def _attributes(self, attributes: Attributes) -> Attributes:
        """Whole values become fingerprints, which still serve --run-by and --task-by."""
        return {
            key: value if key in _CLEAR_ATTRIBUTES else self._of(value) for key, value in attributes.items()
        }

    def _facts(self, value: Any, workspace: str | None, field: str = "") -> Any:
        if value is None or field in _CLEAR_FACTS:
            return value
        if field == "arguments":
            return self._arguments(value, workspace)
        if isinstance(value, msgspec.Struct):
            fields = value.__struct_fields__
            return replace(
                value, **{name: self._facts(getattr(value, name), workspace, name) for name in fields}
            )
        if isinstance(value, tuple):
            return tuple(self._facts(item, workspace, field) for item in value)
        if isinstance(value, dict):
            return {key: self._facts(item, workspace, field) for key, item in value.items()}
        if not isinstance(value, str):
            return value
        text = value.replace(workspace, "") if workspace else value
        return self._of(masked(text) if field in _PROMPTS else text)

    def _arguments(self, value: Any, workspace: str | None) -> Any:
        """The same structure with a fingerprint at each leaf, so that drift is found path by path."""
        if isinstance(value, dict):
            return {
                key if _PARAMETER_NAME.fullmatch(key) else self._of(key): self._arguments(item, workspace)
                for key, item in value.items()
            }
        if isinstance(value, list):
            return [self._arguments(item, workspace) for item in value]
        if isinstance(value, str):
            # Paths and today's date differ between two sides by construction, and cannot be told later.
            value = value.replace(workspace, "") if workspace else value
            value = undated if "<date>" in (undated := masked(value)) else value
        elif isinstance(value, float) and value.is_integer():
            value = int(value)
        return value if value is None else self._of(value)

    def _of(self, value: Any) -> str:
        if isinstance(value, str) and (value == MARKER or _FINGERPRINT.fullmatch(value)):
            return value
        digest = blake2b(msgspec.json.encode(value, order="sorted"), key=self._key, digest_size=10)
        return "fp:" + digest.hexdigest().translate(_LETTERS)
