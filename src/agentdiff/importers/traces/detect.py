"""Tells which tool wrote a file."""

import re
from typing import Any

from agentdiff.importers.files.source import Source
from agentdiff.importers.traces.format import Format, Object
from agentdiff.importers.traces.known import ARCHIVE, FORMATS, NEVER_OVERRIDDEN
from agentdiff.model.errors import AgentdiffError
from agentdiff_collector.limits import MIB

AUTO, OTLP = "auto", "otlp"
FORMAT_LIST = (
    f"These formats are read: OTLP, {', '.join(format.title for format in FORMATS)}"
    " (JSON with trace_id, agent_name, task_input and steps).\n"
    "The shortest way to convert any other is one line of JSON for each run: "
    '{"task": "refund", "passed": true, "messages": [OpenAI or Anthropic messages]}'
)

_ALIASES = {"openinference": "phoenix", "tau2": "tau2-bench", "tau": "tau-bench", "inspect-ai": "inspect"}
# Most files show their format at once. Some have a long text or list before the key that does.
_OPENING_SIZES = (MIB // 8, 16 * MIB)
_OPENS_JSON = re.compile(r"[\s\[]*\{")
# What opens an OTLP/JSON request, or a span or log record that the SDK printed.
_OPENS_OTLP = re.compile(
    r"""[\s\[]*\{\s*"(?:resource_?(?:spans|logs|metrics)"|body"|name":[^{]*\{[^}]*"trace_state")""",
    re.IGNORECASE,
)


def format_named(name: str) -> Format | None:
    """None for "auto" and "otlp"."""
    spelt = name.strip().lower().replace("_", "-")
    known = {format.name: format for format in FORMATS}
    if (spelt := _ALIASES.get(spelt, spelt)) not in (AUTO, OTLP, *known):
        raise AgentdiffError(
            f"unknown adapter '{name}'. The input formats are auto, otlp, {', '.join(sorted(known))}"
        )
    return known.get(spelt)


def is_otlp_json(source: Source) -> bool:
    return _OPENS_OTLP.match(source.head(4096)) is not None


def detect(source: Source, given: Format | None = None) -> tuple[Format | None, Object]:
    """The file's format, and the beginning of its first object. With none, the collector reads it."""
    if source.is_archive:
        return ARCHIVE, {}
    if not _OPENS_JSON.match(head := source.head(4096)) or _OPENS_OTLP.match(head):
        return None, {}
    for size in _OPENING_SIZES:
        opening = _first_object(source.opening(size))
        candidates = NEVER_OVERRIDDEN if given else FORMATS
        if format := next((format for format in candidates if format.recognises(opening)), given):
            return format, opening
    return None, {}


def _first_object(value: Any) -> Object:
    while isinstance(value, list) and value:
        value = value[0]
    return value if isinstance(value, dict) else {}
