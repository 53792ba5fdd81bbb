"""promptfoo: turns its tracing on and its cache off, and reads its report for tasks and outcomes."""

import json
import re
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
from agentdiff.runner.checkout.prepare import Checkout
from agentdiff.runner.harnesses import promptfoo_config as config
from agentdiff.runner.harnesses.reports import Case, case_records
from agentdiff.runner.process.harness import Finished, Invocation, Outcome, RepeatContext

_ERRORED = 2
# What `_cases` adds to a description, and how promptfoo labels a prompt that it read from a file.
_SUFFIX = re.compile(r"( [0-9a-f]{8})?( \[.*\])?$")
_PROMPT_FILE = re.compile(r"\S+\.\w+(?::\w+)?(?=: |$)")
_LONGEST_LABEL = 40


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


class _Labelled(_Shape):
    id: str = ""
    label: str | None = None


class _Row(_Shape):
    success: bool
    provider: _Labelled = field(default_factory=_Labelled)
    prompt: _Labelled = field(default_factory=_Labelled)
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
    app_dir: Path
    runs_tasks_concurrently: bool = True

    @property
    def identity(self) -> str:
        return shlex.join(self.command)

    @property
    def evaluator_paths(self) -> Sequence[str]:
        configs = config.read_configs(self.app_dir, self.command)
        return sorted(str(folder / path) for folder, each in configs for path in config.files_of_tests(each))

    @property
    def agent_paths(self) -> Sequence[str]:
        configs = config.read_configs(self.app_dir, self.command)
        return sorted(str(folder / path) for folder, each in configs for path in config.files_of_agent(each))

    @property
    def shared_paths(self) -> Sequence[str]:
        return config.config_paths(self.command)

    def with_tests_of(self, own: str, other: str) -> object | None:
        return config.with_tests_of(own, other)

    def task_names(self, checkout: Checkout, patterns: Sequence[str]) -> list[str] | None:
        found = [config.descriptions(each) for _, each in config.read_configs(checkout.app_dir, self.command)]
        if not found or None in found:
            return None
        names = [name for each in found for name in each or ()]
        # A digest or a column at the end of a name is known only from a report.
        return [*names, *(each for each in patterns if _SUFFIX.sub("", each) in names)]

    def prepare(self, this: RepeatContext) -> Invocation:
        command = [*self.command, "--no-cache", "--output", str(this.scratch / "promptfoo.json")]
        if this.max_concurrency:
            command += ["--max-concurrency", str(this.max_concurrency)]
        if this.tasks and "--filter-pattern" not in self.command and (pattern := _filter(this.tasks)):
            command += ["--filter-pattern", pattern]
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
        return Promptfoo(command, app_dir) if "promptfoo" in words and "eval" in words else None
    return Promptfoo(["promptfoo", "eval"], app_dir) if any(app_dir.glob("promptfooconfig.*")) else None


def _cases(rows: Sequence[_Row]) -> list[Case]:
    inputs = defaultdict(set)
    for row in rows:
        inputs[row.test_case.description].add(row.test_case.digest)
    columns = _column_names(rows)
    cases = []
    for row in rows:
        # Names must not depend on a test's position, or adding one would pair different tests across refs.
        name = row.test_case.description
        if not name or len(inputs[name]) > 1:
            name = f"{name or 'test'} {row.test_case.digest}"
        cases.append(_case(row, f"{name} [{columns[row.prompt_idx]}]" if len(columns) > 1 else name))
    return cases


def _column_names(rows: Sequence[_Row]) -> dict[int, str]:
    """A column is named by its provider, its prompt or both: whichever tells it from the others."""
    parts = {row.prompt_idx: (row.provider.label or row.provider.id, _prompt_name(row)) for row in rows}
    telling = [at for at in (0, 1) if len({each[at] for each in parts.values()}) > 1]
    names = {index: ", ".join(each[at] for at in telling) for index, each in sorted(parts.items())}
    # Providers that differ only in their settings, and have no label, can be told apart only by their order.
    twins = {index: [other for other in names if names[other] == name] for index, name in names.items()}
    return {
        index: f"{name} #{twins[index].index(index) + 1}".strip() if twins[index][1:] else name
        for index, name in names.items()
    }


def _prompt_name(row: _Row) -> str:
    """Its label or its file. A prompt with neither is its own text, which a posted report must not show."""
    label = row.prompt.label or ""
    if found := _PROMPT_FILE.match(label):
        return found[0]
    return label if len(label) <= _LONGEST_LABEL and "{{" not in label else f"prompt {_digest(label)}"


def _filter(patterns: Sequence[str]) -> str | None:
    """An expression for the descriptions that `patterns` may select. None if a test has none."""
    if any(re.match(r"test [0-9a-f]{8}", pattern) for pattern in patterns):
        return None
    names = (_SUFFIX.sub("", pattern).removesuffix("/") for pattern in patterns)
    bodies = "|".join(dict.fromkeys(".*".join(map(re.escape, name.split("*"))) for name in names))
    return rf"(?:^|/|::|\[)(?:{bodies})(?:$|/|::| ?\[|\]| [0-9a-f]{{8}}$)"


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
