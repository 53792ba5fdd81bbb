"""Runs laid out as tables. Each column is a name, a type and where its value comes from."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec
import pyarrow as pa

from agentdiff.model.run import Run, Step
from agentdiff.runs.scan.products import StoredRun

_TEXT, _COUNT, _REAL, _FLAG = pa.string(), pa.int64(), pa.float64(), pa.bool_()
_TIME = pa.timestamp("us", tz="UTC")

JSON_COLUMNS = ("arguments", "scores", "measures")


class _Placed(NamedTuple):
    run: Run
    step: Step
    position: int


_Column = tuple[str, pa.DataType, Callable[[Any], object]]


def _fields(prefix: str, **types: pa.DataType) -> list[_Column]:
    return [(name, kind, attrgetter(prefix + name)) for name, kind in types.items()]


def _json(value: object) -> str | None:
    return None if value is None else msgspec.json.encode(value).decode()


def _microseconds(nanoseconds: int | None) -> int | None:
    return None if nanoseconds is None else nanoseconds // 1000


def _fingerprint(arguments: object) -> str | None:
    """Equal for equal arguments, whatever the order of their keys or the spelling of a whole number."""
    if arguments is None:
        return None
    return hashlib.sha256(msgspec.json.encode(_canonical(arguments), order="sorted")).hexdigest()[:16]


def _canonical(value: object) -> object:
    if isinstance(value, dict):
        return {key: _canonical(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_canonical, value))
    return int(value) if isinstance(value, float) and value.is_integer() else value


_RUN: list[_Column] = [
    ("run_key", _TEXT, attrgetter("key")),
    *_fields("", run_id=_TEXT, ref=_TEXT, task=_TEXT, agent=_TEXT, passed=_FLAG),
    ("start_time", _TIME, lambda run: _microseconds(run.start_ns)),
    *_fields("", llm_calls=_COUNT),
    ("tool_calls", _COUNT, lambda run: len(run.tool_calls)),
    *_fields("", input_tokens=_COUNT, cache_read_tokens=_COUNT, output_tokens=_COUNT),
    *_fields("", cost_usd=_REAL, duration_ms=_REAL, repeat=_TEXT, task_source=_TEXT, service=_TEXT),
    ("turns", _COUNT, lambda run: 1 + max((step.turn for step in run.steps), default=0)),
    *_fields("", prompt=_TEXT, output=_TEXT, error=_TEXT),
    ("scores", _TEXT, lambda run: _json(run.scores)),
    ("measures", _TEXT, lambda run: _json(run.measures)),
    *_fields("", incomplete=pa.list_(_TEXT), instrumentation=pa.list_(_TEXT), trace_ids=pa.list_(_TEXT)),
]
_PLACE: list[_Column] = [
    ("run_key", _TEXT, attrgetter("run.key")),
    *_fields("run.", run_id=_TEXT, ref=_TEXT, task=_TEXT),
    *_fields("step.", turn=_COUNT),
    ("position", _COUNT, attrgetter("position")),
]
_ARGUMENTS: _Column = ("arguments", _TEXT, lambda at: _json(at.step.arguments))
_COURSE: list[_Column] = [
    *_fields(
        "step.", is_error=_FLAG, duration_ms=_REAL, error=_TEXT, output=_TEXT, agent=_TEXT, span_id=_TEXT
    ),
    ("start_time", _TIME, lambda at: _microseconds(at.step.start_ns)),
]
_TOOL_CALL: list[_Column] = [
    *_PLACE,
    ("tool", _TEXT, attrgetter("step.name")),
    _ARGUMENTS,
    ("fingerprint", _TEXT, lambda at: _fingerprint(at.step.arguments)),
    *_COURSE,
    *_fields("step.", skill=_TEXT, parallel=_COUNT),
]
_LLM_CALL: list[_Column] = [
    *_PLACE,
    ("model", _TEXT, lambda at: at.step.name or None),
    *_fields("step.", input_tokens=_COUNT, cache_read_tokens=_COUNT, output_tokens=_COUNT, cost_usd=_REAL),
    *_COURSE,
    *_fields("step.", provider=_TEXT, cache_write_tokens=_COUNT, reasoning_tokens=_COUNT, response_id=_TEXT),
]
_STEP: list[_Column] = [
    *_PLACE,
    *_fields("step.", kind=_TEXT, name=_TEXT, parent=_COUNT),
    _ARGUMENTS,
    *_COURSE,
]


def _steps(runs: Iterable[Run], kind: str | None) -> Iterator[_Placed]:
    for run in runs:
        for position, step in enumerate(step for step in run.steps if kind in (None, step.kind)):
            yield _Placed(run, step, position)


def _table(columns: Sequence[_Column], rows: Iterable[object]) -> pa.Table:
    listed = list(rows)
    return pa.table({name: pa.array(map(value, listed), kind) for name, kind, value in columns})


def _members(stored: Sequence[StoredRun]) -> pa.Table:
    return _table(
        [
            ("record_ids", pa.list_(_COUNT), lambda one: list(one.record_ids)),
            ("run_key", _TEXT, attrgetter("run.key")),
            *_fields("run.", run_id=_TEXT, ref=_TEXT),
        ],
        stored,
    )


def tables_of(stored: Sequence[StoredRun]) -> dict[str, pa.Table]:
    """Every table by name. `members` says which records belong to each run."""
    runs = [one.run for one in stored]
    return {
        "runs": _table(_RUN, runs),
        "tool_calls": _table(_TOOL_CALL, _steps(runs, "tool")),
        "llm_calls": _table(_LLM_CALL, _steps(runs, "llm")),
        "steps": _table(_STEP, _steps(runs, None)),
        "members": _members(stored),
    }
