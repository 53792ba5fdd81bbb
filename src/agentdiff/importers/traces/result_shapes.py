"""What a result file holds: tracediff's format, with a few more fields."""

from typing import Any

from msgspec import Struct, field

SUITE_VERSION = "suite"
"""The suite's hash is kept as the version of a scorer of this name, so that two hashes confound."""


class Call(Struct):
    name: str
    args: Any = None


class Metrics(Struct):
    steps: int | None = None
    tool_calls: int | None = None
    tokens_in: int | None = None
    tokens_out: int | None = None
    cost_usd: float | None = None
    duration_ms: float | None = None


class Repeat(Struct, kw_only=True):
    passed: bool
    failures: list[str] = []
    tool_sequence: list[str] = []
    tool_calls: list[Call] = []
    metrics: Metrics = field(default_factory=Metrics)
    output: str | None = None
    error: bool = False
    scores: dict[str, float] = {}
    scorer_versions: dict[str, str] = {}
    measures: dict[str, float] = {}


class Task(Struct):
    repeats: list[Repeat]


class File(Struct):
    suite_hash: str
    tasks: dict[str, Task]
    agentdiff_version: str | None = None
