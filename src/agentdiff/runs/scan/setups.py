"""Reads a request's system prompt, tool definitions and parameters whole, from the records behind its run."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import takewhile
from typing import Any

from agentdiff.model.edits import RequestSetup
from agentdiff.model.run import Run, Step
from agentdiff.runs.scan.reader import Reader
from agentdiff_collector.normalize.content import declared_tools
from agentdiff_collector.normalize.messages import messages_in, read_message, text_of
from agentdiff_collector.normalize.reading import Reading
from agentdiff_collector.normalize.record import reading_of
from agentdiff_collector.normalize.values import first, mapping, parsed
from agentdiff_collector.records import Attributes, Record

_MOST_RECORDS = 30
_PARAMETERS = (
    "temperature",
    "top_p",
    "top_k",
    "max_tokens",
    "max_output_tokens",
    "max_completion_tokens",
    "frequency_penalty",
    "presence_penalty",
    "reasoning_effort",
    "tool_choice",
    "parallel_tool_calls",
)
_HOLD_PARAMETERS = ("llm.invocation_parameters", "langfuse.observation.model.parameters")


def request_setup(reader: Reader, run: Run, step: int) -> RequestSetup:
    """Of the request at index `step`. Its own records are read first, and most often suffice."""
    request, records = run.steps[step], reader.open_records(run)
    others_last = sorted(
        range(len(records.ids)), key=lambda at: records.outlines[at].span_id != request.span_id
    )
    return setup_in(map(records.whole, others_last[:_MOST_RECORDS]), request)


def setup_in(records: Iterable[Record], request: Step) -> RequestSetup:
    """A dialect may keep the texts on the request's span, in its logs or on a span above it. So a text of any
    of the run's records counts, if it gives what the step has stored of it."""
    prompt: str | None = None
    tools: dict[str, str] = {}
    parameters: dict[str, str] | None = None
    for record in records:
        if record.span_id == request.span_id:
            parameters = (parameters or {}) | _parameters(record.attributes)
        elif (
            parameters is not None
            and (prompt or not request.system_prompt)
            and (tools or not request.tool_definitions)
        ):
            break
        # Any attribute can hold any value, and a record that cannot be read only leaves a text unknown.
        with suppress(Exception):
            reading = reading_of(record)
            prompt = prompt or _system_prompt(reading, request)
            if (
                not tools
                and request.tool_definitions
                and reading.facts.tool_definitions == request.tool_definitions
            ):
                declared = declared_tools(reading.tool_definitions).items()
                tools = {
                    name: "\n".join([str(about or ""), *_lines(schema, "")])
                    for name, (about, schema) in declared
                }
    return RequestSetup(system_prompt=prompt, tools=tools, parameters=parameters or {})


def _system_prompt(reading: Reading, request: Step) -> str | None:
    if request.system_prompt is None or reading.facts.system_prompt != request.system_prompt:
        return None
    inputs = parsed(reading.inputs)
    given = reading.system_prompt or first(mapping(inputs), ("system", "instructions"))
    if text := given and text_of(given):
        return str(text)
    messages = messages_in(inputs)
    opening = takewhile(lambda message: message.role == "system", map(read_message, messages))
    return "\n".join(message.text or "" for message in opening) or text_of(
        mapping(messages[-1]).get("instructions")
    )


def _parameters(attributes: Attributes) -> dict[str, str]:
    named = {key.rpartition(".")[2]: value for key, value in attributes.items() if ".request." in key}
    given = mapping(first(attributes, _HOLD_PARAMETERS)) | named
    return {name: json.dumps(given[name], default=str) for name in _PARAMETERS if given.get(name) is not None}


def _lines(schema: Any, path: str) -> Iterator[str]:
    """Such as `amount.description: The sum in dollars`."""
    if isinstance(schema, dict):
        for key in sorted(schema):
            yield from _lines(schema[key], path if key == "properties" else f"{path}.{key}".lstrip("."))
    elif schema is not None:
        yield f"{path}: {schema if isinstance(schema, str) else json.dumps(schema, ensure_ascii=False)}"
