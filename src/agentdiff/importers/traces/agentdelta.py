"""agentdelta's trace files: JSON lines, with a node for each model answer, tool call and tool result."""

import ast
import re
import warnings
from itertools import groupby
from typing import Any, Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from agentdiff.importers.files.source import Source
from agentdiff.importers.traces.format import Format
from agentdiff.importers.traces.listed_steps import run_of
from agentdiff.model.errors import AgentdiffError
from agentdiff.model.run import NumberedStep, Run, Step
from agentdiff_collector.normalize.values import as_arguments, as_text

_CALL = re.compile(r"([^(]*)\((.*)\)\s*", re.DOTALL)
_LINE_TYPES = ("trace_meta", "node")


class _Line(Struct):
    step: int
    node_type: Literal["start", "llm", "tool_call", "tool_return", "end"]
    content: str
    metadata: dict[str, Any] | None = None

    @property
    def error(self) -> str | None:
        facts = self.metadata or {}
        failed = facts.get("error") or (facts.get("status") in ("error", "failed") and facts["status"])
        return as_text(failed) if failed else None


def _read(source: Source) -> list[Run]:
    lines = msgspec.convert(source.whole(), list[dict[str, Any]])
    for number, line in enumerate(lines, 1):
        if line.get("type") not in (*_LINE_TYPES, "edge"):
            raise AgentdiffError(
                f"record {number} has the type {line.get('type')!r}, not trace_meta, node or edge"
            )
    nodes = [msgspec.convert(line, _Line, strict=False) for line in lines if line.get("type") == "node"]
    # LangChain ends a chain after every part of a graph. Only the last such node is the answer.
    work = [node for node in nodes if node.node_type not in ("start", "end")]
    steps: list[Step] = []
    for is_model, grouped in groupby(work, lambda node: node.node_type == "llm"):
        stretch = list(grouped)
        steps += map(_request, stretch) if is_model else _calls(stretch)
    return [
        run_of(
            steps,
            run_id=next((line.get("run_id") for line in lines if line.get("type") == "trace_meta"), None),
            agent=None,
            given=next((node.content for node in nodes if node.node_type == "start"), None),
            returned=next((node.content for node in reversed(nodes) if node.node_type == "end"), None),
        )
    ]


def _request(node: _Line) -> Step:
    return NumberedStep(kind="llm", name="", output=as_text(node.content) or None, number=node.step)


def _calls(nodes: list[_Line]) -> list[Step]:
    """Calls that all began before the first of them returned ran in parallel."""
    steps: list[Step] = []
    waiting: list[NumberedStep] = []
    for is_call, stretch in groupby(nodes, lambda node: node.node_type == "tool_call"):
        if is_call:
            waiting = [_call(node) for node in stretch]
            continue
        results = list(stretch)
        unanswered = max(len(waiting) - len(results), 0)
        steps += waiting[:unanswered]
        answered = waiting[unanswered:]
        answered += [
            NumberedStep(kind="other", name="result", number=node.step) for node in results[len(answered) :]
        ]
        group = answered[0].number if len(answered) > 1 else None
        for call, result in zip(answered, results, strict=True):
            error = call.error or result.error
            returned = {"output": as_text(result.content), "is_error": bool(error), "error": error}
            steps.append(replace(call, **returned, result_number=result.step, parallel=group))
        waiting = []
    return [*steps, *waiting]


def _call(node: _Line) -> NumberedStep:
    found = _CALL.fullmatch(node.content)
    name, given = (found[1], _arguments(found[2])) if found else (node.content, None)
    return NumberedStep(
        kind="tool",
        name=as_text(name.strip()) or "",
        arguments=as_arguments(given),
        is_error=bool(node.error),
        error=node.error,
        number=node.step,
    )


def _arguments(text: str) -> Any:
    """`city='Tokyo', days=3` as an object. Anything else stays as it was written."""
    try:
        with warnings.catch_warnings(action="ignore"):
            call = ast.parse(f"f({text})", mode="eval").body
        if isinstance(call, ast.Call) and not call.args:
            return {keyword.arg: _literal(keyword.value) for keyword in call.keywords}
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        pass
    # What opens like a structure and was cut at 500 characters would otherwise count as unknown.
    return text if as_arguments(text) is not None else {"input": text}


def _literal(expression: ast.expr) -> Any:
    try:
        return ast.literal_eval(expression)
    except (ValueError, TypeError):
        return ast.unparse(expression)


FORMAT = Format(
    name="agentdelta",
    title="agentdelta traces",
    recognises=lambda opening: opening.get("type") in _LINE_TYPES,
    runs=_read,
    peer_rules=True,
)
