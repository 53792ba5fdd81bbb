"""Result files: one ref's runs of a suite, in tracediff's format with a few more fields."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from statistics import mean, stdev
from typing import Any

import msgspec
from msgspec import Struct, field

from agentdiff.errors import AgentdiffError
from agentdiff.model import Cohort, Run, Step
from agentdiff.suites.judging import SUITE_VERSION, Judged
from agentdiff.suites.suite import Suite
from agentdiff.text_file import read_text

_OUTPUT_CHARACTERS = 2000
_RAISED = "agent raised"


class _Call(Struct):
    name: str
    args: Any = None


class _Metrics(Struct):
    steps: int | None = None
    tool_calls: int | None = None
    tokens_in: int | None = None
    tokens_out: int | None = None
    cost_usd: float | None = None
    duration_ms: float | None = None


class _Repeat(Struct, kw_only=True):
    passed: bool
    failures: list[str] = []
    tool_sequence: list[str] = []
    tool_calls: list[_Call] = []
    metrics: _Metrics = field(default_factory=_Metrics)
    output: str | None = None
    error: bool = False
    scores: dict[str, float] = {}
    scorer_versions: dict[str, str] = {}
    measures: dict[str, float] = {}


class _Task(Struct):
    repeats: list[_Repeat]


class _File(Struct):
    suite_hash: str
    tasks: dict[str, _Task]
    agentdiff_version: str | None = None


def read_cohort(path: Path) -> Cohort | None:
    """The runs in a result file. None if it is some other kind of file."""
    with path.open("rb") as file:
        # Dropping the zeros finds the keys in UTF-16 too.
        start = file.read(65536).replace(b"\0", b"")
    if not (b'"suite_hash"' in start and b'"repeats"' in start) and b'"modal_tool_calls"' not in start:
        return None
    try:
        # The standard library's parser takes the NaN that its writer allows.
        content = json.loads(read_text(path))
        if not (isinstance(content, dict) and "suite_hash" in content):
            return None
        results = msgspec.convert(content, _File, strict=False)
    except (ValueError, RecursionError) as error:
        raise AgentdiffError(f"{path} is a damaged result file: {error}") from None
    runs = [
        _run(results, path, task, number, repeat)
        for task, entry in results.tasks.items()
        for number, repeat in enumerate(entry.repeats)
    ]
    return Cohort(ref=str(path), runs=runs)


def _run(results: _File, path: Path, task: str, number: int, repeat: _Repeat) -> Run:
    def known(amount: Any) -> Any:
        """tracediff writes 0 for what was not reported."""
        return amount if results.agentdiff_version else amount or None

    return Run(
        task=task,
        key=f"{path}:{task}:{number}",
        run_id=f"{task}:{number}",
        ref=str(path),
        repeat=str(number),
        steps=[Step(kind="tool", name=call.name, arguments=call.args) for call in repeat.tool_calls],
        output=repeat.output or None,
        passed=repeat.passed,
        error=_RAISED if repeat.error else None,
        scores=repeat.scores,
        scorer_versions={**repeat.scorer_versions, SUITE_VERSION: results.suite_hash},
        measures=repeat.measures,
        duration_ms=repeat.metrics.duration_ms,
        input_tokens=known(repeat.metrics.tokens_in),
        output_tokens=known(repeat.metrics.tokens_out),
        cost_usd=known(repeat.metrics.cost_usd),
    )


def write_results(path: Path, suite: Suite, split: str, runs: Sequence[Judged]) -> None:
    repeats = defaultdict(list)
    for run in runs:
        repeats[run.observed.task].append(_repeat(run))
    tasks = {task: _summarized(each) for task, each in repeats.items()}
    rates, costs = ([task[key] for task in tasks.values()] for key in ("pass_rate", "mean_cost_usd"))
    document = {
        "agentdiff_version": version("agentdiff-otel"),
        "suite": suite.name,
        "suite_hash": suite.hash,
        "split": split,
        "repeats": max(map(len, repeats.values())),
        "summary": {
            "tasks": len(tasks),
            "fully_passing": rates.count(1),
            "mean_pass_rate": mean(rates),
            "total_mean_cost_usd": None if None in costs else sum(costs),
        },
        "tasks": tasks,
    }
    path.write_text(json.dumps(msgspec.to_builtins(document), indent=2) + "\n")


def _repeat(run: Judged) -> _Repeat:
    seen, result = run.observed, run.result
    return _Repeat(
        passed=not run.failures,
        failures=run.failures,
        tool_sequence=[call.name for call in seen.tool_calls],
        tool_calls=[_Call(call.name, call.args) for call in seen.tool_calls],
        metrics=_Metrics(
            seen.steps,
            len(seen.tool_calls),
            seen.input_tokens,
            seen.output_tokens,
            seen.cost_usd,
            run.duration_ms,
        ),
        output=(seen.output or "")[:_OUTPUT_CHARACTERS],
        error=result.error is not None,
        scores=dict(result.scores),
        scorer_versions=dict(result.scorer_versions),
        measures=dict(result.measures),
    )


def _summarized(repeats: list[_Repeat]) -> dict[str, Any]:
    sequences = Counter(tuple(repeat.tool_sequence) for repeat in repeats)
    modal = max(repeats, key=lambda repeat: sequences[tuple(repeat.tool_sequence)])
    costs = [repeat.metrics.cost_usd for repeat in repeats if repeat.metrics.cost_usd is not None]
    return {
        "pass_rate": sum(repeat.passed for repeat in repeats) / len(repeats),
        "modal_tool_sequence": modal.tool_sequence,
        "modal_tool_calls": modal.tool_calls,
        "sequence_variants": len(sequences),
        "mean_cost_usd": mean(costs) if costs else None,
        "stdev_cost_usd": stdev(costs) if len(costs) > 1 else None,
        "mean_steps": mean(repeat.metrics.steps or 0 for repeat in repeats),
        "repeats": repeats,
    }
