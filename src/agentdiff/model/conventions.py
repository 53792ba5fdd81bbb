"""How a call, a message and an outcome are written as span attributes. Standard library only."""

import dataclasses
import json
from collections.abc import Mapping
from typing import Any

SCOPE = "agentdiff"
PROXY_SCOPE = "agentdiff.proxy"


def as_text(value: object) -> str:
    """A text as it is, and anything else as JSON. Recording must never be what breaks an agent."""
    if isinstance(value, str):
        return value
    try:
        return json.dumps(value, default=_jsonable, ensure_ascii=False)
    except (TypeError, ValueError, RecursionError):
        return repr(value)


def message(role: str, text: str | None, *other_parts: Mapping[str, Any]) -> str | None:
    parts = [*([] if text is None else [{"type": "text", "content": text}]), *other_parts]
    return as_text([{"role": role, "parts": parts}]) if parts else None


def call_attributes(name: str, arguments: object) -> dict[str, Any]:
    return present(
        {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": name,
            "gen_ai.tool.call.arguments": None if arguments is None else as_text(arguments),
        }
    )


def outcome_attributes(passed: bool | None, scores: Mapping[str, float]) -> dict[str, Any]:
    named = {f"agentdiff.score.{name}": float(score) for name, score in scores.items()}
    return present({"agentdiff.passed": None if passed is None else bool(passed), **named})


def scoring_attributes(versions: Mapping[str, str], measures: Mapping[str, float]) -> dict[str, Any]:
    return {
        **{f"agentdiff.scorer_version.{name}": version for name, version in versions.items()},
        **{f"agentdiff.measure.{name}": value for name, value in measures.items()},
    }


def present(attributes: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in attributes.items() if value is not None}


def _jsonable(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(value, "model_dump"):
        return value.model_dump()
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    if isinstance(value, Mapping):
        return dict(value)
    # The default text of an object holds its address, which is new in every run.
    printed = str(value)
    return f"<{type(value).__name__}>" if " at 0x" in printed else printed
