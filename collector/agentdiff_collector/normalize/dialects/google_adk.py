"""Google's Agent Development Kit: the GenAI conventions, with content in attributes of its own.

https://github.com/google/adk-python/tree/main/src/google/adk/telemetry
"""

import re
from typing import Any

from agentdiff_collector.normalize.reading import Dialect, Reading
from agentdiff_collector.normalize.usage import read_response
from agentdiff_collector.normalize.values import label, mapping
from agentdiff_collector.records import Attributes, Span

_PREFIX = "gcp.vertex.agent."
_AGENT_RUN = re.compile(r"agent_run \[(.+)\]")


def _read_span(span: Span, reading: Reading) -> None:
    attributes, facts = span.attributes, reading.facts
    facts.conversation = facts.conversation or label(attributes.get(f"{_PREFIX}session_id"))
    if named := _AGENT_RUN.fullmatch(span.name):
        facts.kind, reading.name = "agent", named[1]
    elif attributes.get("gen_ai.tool.name") == "(merged tools)":
        # It sums up parallel calls that have spans of their own.
        facts.kind = None
    elif facts.kind == "tool":
        _read_call(attributes, reading)
    elif facts.kind == "llm":
        _read_request(attributes, reading)


def _read_call(attributes: Attributes, reading: Reading) -> None:
    # With content switched off both are "{}", which a call that is really made never returns.
    response: Any = mapping(attributes.get(f"{_PREFIX}tool_response"))
    if response or mapping(attributes.get(f"{_PREFIX}tool_call_args")):
        reading.arguments = attributes.get(f"{_PREFIX}tool_call_args", reading.arguments)
    response = response or mapping(mapping(reading.result).get("response"))
    if response:
        reading.result = response["result"] if response.keys() == {"result"} else response


def _read_request(attributes: Attributes, reading: Reading) -> None:
    if request := mapping(attributes.get(f"{_PREFIX}llm_request")):
        config = mapping(request.get("config"))
        reading.inputs = request.get("contents")
        reading.system_prompt = config.get("system_instruction")
        reading.tool_definitions = config.get("tools")
    if response := mapping(attributes.get(f"{_PREFIX}llm_response")):
        reading.outputs = [response]
        read_response(reading, response)


DIALECT = Dialect("google-adk", (_PREFIX,), _read_span, span_names=("agent_run",))
