"""The JSON report and its schema. Both come from the fields of `Report`, so they cannot disagree."""

import json
import math
from typing import Any

import msgspec

from agentdiff.diff import Report
from agentdiff.diff.gates.cohort import GateResult
from agentdiff.report.view import View

# These serve only to hide values, which is done by now.
_INTERNAL = ("summary_without_values", "private_tasks", "new_values")


def render(view: View) -> str:
    document = msgspec.to_builtins(view.report) | {"gates": msgspec.to_builtins(view.gates)}
    # ASCII only, so that a terminal finds nothing to obey in it.
    return json.dumps(_public(document), indent=2) + "\n"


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
    return None if isinstance(value, float) and not math.isfinite(value) else value
