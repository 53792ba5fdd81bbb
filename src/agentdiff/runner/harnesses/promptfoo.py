"""promptfoo: turns its tracing on and its cache off, and reads its report for tasks and outcomes."""

import json
import shlex
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, field

from agentdiff.importers.outcomes.result import Result
from agentdiff.model.conventions import as_text
from agentdiff.model.numbers import plural
from agentdiff.model.run import Run
from agentdiff.runner.harnesses.reports import Case, case_records
from agentdiff.runner.process.harness import Finished, Invocation, Outcome, RepeatContext

_ERRORED = 2


class _Shape(Struct, rename="camel"):
    pass


class _Test(_Shape):
    description: str | None = None
    vars: dict[str, Any] = {}
    assertions: Any = field(default=None, name="assert")

    @property
    def digest(self) -> str:
        """Of its variables, except those that promptfoo adds while it runs."""
        own = {name: value for name, value in self.vars.items() if name[:1] != "_" and name != "sessionId"}
        return _digest(own)


class _Response(_Shape):
    output: Any = None


class _Tokens(_Shape):
    prompt: int | None = None
    completion: int | None = None


class _Row(_Shape):
    success: bool
    prompt_idx: int = 0
    score: float | None = None
    named_scores: dict[str, float | None] = {}
    failure_reason: int = 0
    error: str | None = None
    trace_id: str | None = None
    cost: float | None = None
    latency_ms: float | None = None
    test_case: _Test = field(default_factory=_Test)
    response: _Response | None = None
    token_usage: _Tokens | None = None


class _Results(_Shape):
    results: list[_Row]


class _Report(_Shape):
    results: _Results


@dataclass(frozen=True)
class Promptfoo:
    command: Sequence[str]
    runs_tasks_concurrently: bool = True

    @property
    def identity(self) -> str:
        return shlex.join(self.command)

    @property
    def evaluator_paths(self) -> Sequence[str]:
        # The config holds the prompts and the model too, and a change to those is no confound.
        return ()

    def prepare(self, this: RepeatContext) -> Invocation:
        command = [*self.command, "--no-cache", "--output", str(this.scratch / "promptfoo.json")]
        if this.max_concurrency:
            command += ["--max-concurrency", str(this.max_concurrency)]
        env = {
            "PROMPTFOO_TRACING_ENABLED": "true",
            # promptfoo takes the general variable for the whole address, path included.
            "PROMPTFOO_OTEL_ENDPOINT": f"{this.env['OTEL_EXPORTER_OTLP_ENDPOINT']}/v1/traces",
            "PROMPTFOO_DISABLE_TELEMETRY": "1",
            "PROMPTFOO_DISABLE_UPDATE": "1",
            "PROMPTFOO_DISABLE_SHARING": "1",
        }
        return Invocation(command=command, env=env)

    def finish(self, this: RepeatContext, finished: Finished) -> Outcome:
        try:
            # promptfoo makes paths absolute, and each ref has a checkout of its own.
            report = (this.scratch / "promptfoo.json").read_bytes().replace(bytes(this.root), b"")
            rows = msgspec.json.decode(report, type=_Report).results.results
        except (OSError, msgspec.DecodeError):
            return Outcome(crashed=True)
        records, untraced = case_records(_cases(rows), finished.runs)
        note = f"{plural(untraced, 'promptfoo test')} left no spans, so only the report was compared there."
        return Outcome(records=records, notes=[note] if untraced else [], crashed=False)


def promptfoo_harness(command: Sequence[str], app_dir: Path) -> Promptfoo | None:
    if command:
        words = [Path(word).name.partition("@")[0] for word in command]
        return Promptfoo(command) if "promptfoo" in words and "eval" in words else None
    return Promptfoo(["promptfoo", "eval"]) if any(app_dir.glob("promptfooconfig.*")) else None


def _cases(rows: Sequence[_Row]) -> list[Case]:
    inputs = defaultdict(set)
    for row in rows:
        inputs[row.test_case.description].add(row.test_case.digest)
    several_columns = len({row.prompt_idx for row in rows}) > 1
    cases = []
    for row in rows:
        # Names must not depend on a test's position, or adding one would pair different tests across refs.
        name = row.test_case.description
        if not name or len(inputs[name]) > 1:
            name = f"{name or 'test'} {row.test_case.digest}"
        cases.append(_case(row, f"{name} [column {row.prompt_idx + 1}]" if several_columns else name))
    return cases


def _case(row: _Row, task: str) -> Case:
    scores = {
        name: score for name, score in {"overall": row.score, **row.named_scores}.items() if score is not None
    }
    tokens, output = row.token_usage or _Tokens(), row.response and row.response.output
    return Case(
        result=Result(
            task=task,
            passed=row.success,
            scores=scores,
            scorer_versions={f"of {task}": _digest(row.test_case.assertions)},
            error=row.error if row.failure_reason == _ERRORED else None,
        ),
        trace_ids=[row.trace_id] if row.trace_id else [],
        # promptfoo writes 0 for what a provider did not report.
        untraced=Run(
            task=task,
            output=None if output is None else as_text(output),
            duration_ms=row.latency_ms,
            input_tokens=tokens.prompt or None,
            output_tokens=tokens.completion or None,
            cost_usd=row.cost or None,
        ),
    )


def _digest(value: Any) -> str:
    return sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:8]
