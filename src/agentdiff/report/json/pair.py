"""JSON with the fields of agent-trajectory-diff's report and of agentdelta's, so scripts for either work."""

from typing import Any

import msgspec

from agentdiff.diff.align.changes import Change
from agentdiff.diff.align.fork import ForkPoint
from agentdiff.diff.align.rows import AlignedStep
from agentdiff.report.pair_view import PairView

_COPIED = (
    "baseline_id",
    "candidate_id",
    "passed",
    "violations",
    "unjudged",
    "warnings",
    "trajectory_divergence_index",
    "baseline_wei",
    "candidate_wei",
    "loops_detected",
    "identical_call_loops",
    "tool_call_counts",
    "cost_delta_percentage",
    "latency_delta_percentage",
    "token_delta_percentage",
    "baseline_recovery_steps",
    "candidate_recovery_steps",
    "recovery_step_ratio",
)


def render(view: PairView) -> str:
    report, show_values = view.report, view.show_values
    alignment = report.alignment
    document = {
        "schema_version": 1,
        "values_shown": show_values,
        **{name: getattr(report, name) for name in _COPIED},
        "run_id_a": alignment.run_id_a,
        "run_id_b": alignment.run_id_b,
        "judge": alignment.judge,
        "summary": alignment.summary,
        "fork_point": alignment.fork_point and _fork(alignment.fork_point, view.fork_description),
        "steps": [_step(row, show_values) for row in alignment.steps],
        "step_diffs": [_step_diff(row, show_values) for row in report.step_diffs],
    }
    return msgspec.json.format(msgspec.json.encode(document)).decode() + "\n"


def _fork(fork: ForkPoint, description: str | None) -> dict[str, Any]:
    return {
        "row": fork.row,
        "step_a": fork.step_a,
        "step_b": fork.step_b,
        "similarity": round(fork.similarity, 4),
        "description": description,
    }


def _step(row: AlignedStep, show_values: bool) -> dict[str, Any]:
    sides = {"a": row.baseline_step, "b": row.candidate_step} if show_values else {}
    return {
        "status": row.status,
        "kind": row.kind,
        "name": row.name,
        "depth": row.depth,
        "step_a": row.step_a,
        "step_b": row.step_b,
        "similarity": round(row.similarity, 4),
        "forks": row.forks,
        "changes": [_change(change, show_values) for change in row.changes],
        **{
            f"{field}_{side}": step and getattr(step, field)
            for field in ("arguments", "output")
            for side, step in sides.items()
        },
    }


def _change(change: Change, show_values: bool) -> dict[str, Any]:
    if show_values:
        values = {"path": change.path, "before": change.before, "after": change.after}
    else:
        values = {"path": change.public_path if change.part == "arguments" else None}
    return {"part": change.part, "status": change.status, "similarity": round(change.similarity, 4), **values}


def _step_diff(row: AlignedStep, show_values: bool) -> dict[str, Any]:
    arguments, output = row.argument_diff, row.output_diff
    if not show_values:
        changes = [change for change in row.changes if change.part == "arguments"]
        arguments = {change.public_path: {"status": change.status} for change in changes} or None
        output = output and {"*": {"status": "changed"}}
    return {
        "step_name": row.step_name,
        "diff_status": row.diff_status,
        "argument_diff": arguments,
        "output_diff": output,
    }
