"""The JSON report and its schema. Both come from the fields of `Report`, so they cannot disagree."""

import json
import re
from typing import Any

import msgspec
from msgspec.structs import replace

from agentdiff.diff import Report
from agentdiff.diff.gates.cohort import GateResult
from agentdiff.report.view import View

# These serve only to hide values, which is done by now.
_INTERNAL = ("summary_without_values", "private_tasks", "new_values")
# Nobody reads a longer report by eye, and indenting would more than double its size.
_MOST_TASKS_INDENTED = 1000
_NOT_ASCII = re.compile(r"[^\x00-\x7e]+")


def render(view: View) -> str:
    # The tasks are nearly all of a large report and have no internal field, so they are encoded as they are.
    rest = msgspec.to_builtins(replace(view.report, tasks=())) | {"gates": msgspec.to_builtins(view.gates)}
    fields = _public(rest) | {"tasks": view.report.tasks}
    text = msgspec.json.encode({name: _in_ascii(value) for name, value in fields.items()}).decode()
    return (msgspec.json.format(text) if len(view.report.tasks) <= _MOST_TASKS_INDENTED else text) + "\n"


def _in_ascii(value: Any) -> msgspec.Raw:
    """JSON in which a terminal finds nothing to obey."""
    encoded = msgspec.json.encode(value)
    if encoded.isascii() and b"\x7f" not in encoded:
        return msgspec.Raw(encoded)
    return msgspec.Raw(_NOT_ASCII.sub(lambda found: json.dumps(found[0])[1:-1], encoded.decode()))


def schema() -> dict[str, Any]:
    """The JSON Schema of what `render` writes. Objects are open, since later versions may add fields."""
    (_, gates), definitions = msgspec.json.schema_components([Report, GateResult])
    definitions["Report"]["properties"]["gates"] = gates
    for definition in definitions.values():
        if "properties" in definition:
            fields = {
                name: field for name, field in definition["properties"].items() if name not in _INTERNAL
            }
            for field in fields.values():
                field.pop("default", None)
            definition.update(properties=fields, required=list(fields))
    report = definitions.pop("Report") | {"title": "agentdiff report"}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **report, "$defs": definitions}


def _public(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _public(item) for name, item in value.items() if name not in _INTERNAL}
    if isinstance(value, list | tuple):
        return [_public(item) for item in value]
    return value
