"""Writes one ref's runs of a suite as a result file."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from statistics import mean, stdev
from typing import Any

import msgspec

from agentdiff.importers.traces.result_shapes import Call, Metrics, Repeat
from agentdiff.runner.harnesses.suite.grading import GradedRun
from agentdiff.runner.harnesses.suite.suite import Suite

_OUTPUT_CHARACTERS = 2000


def write_results(path: Path, suite: Suite, split: str, runs: Sequence[GradedRun]) -> None:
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


def _repeat(run: GradedRun) -> Repeat:
    seen, result = run.observed, run.result
    return Repeat(
        passed=not run.failures,
        failures=run.failures,
        tool_sequence=[call.name for call in seen.tool_calls],
        tool_calls=[Call(call.name, call.args) for call in seen.tool_calls],
        metrics=Metrics(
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


def _summarized(repeats: list[Repeat]) -> dict[str, Any]:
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
