"""Runs tracediff and agent-trajectory-diff for benchmarks.verdicts, in an environment of their own.

Each line of input is two cohorts. Each line of output says whether each tool's default gate failed.
"""

import json
import sys
from collections import defaultdict

from agentdiff.engine.comparator import compare, compare_envelope
from agentdiff.models.envelope import BaselineEnvelope
from tracediff import diff
from tracediff.runner import _aggregate

from agentdiff import parse_trace_data  # agent-trajectory-diff, which has this import name too
from agentdiff.testing.assertions import evaluate_gate


def _by_task(runs):
    tasks = defaultdict(list)
    for run in runs:
        tasks[run["task"]].append(run)
    return tasks


def _repeat(run):
    steps = run.get("steps", [])
    calls = [{"name": s["name"], "args": s.get("arguments") or {}} for s in steps if s["kind"] == "tool"]
    return {
        "passed": run["passed"],
        "tool_sequence": [call["name"] for call in calls],
        "tool_calls": calls,
        "metrics": {"cost_usd": run.get("cost_usd") or 0, "steps": len(steps)},
    }


def tracediff_fails(base, head):
    results = [
        {"tasks": {task: _aggregate([*map(_repeat, runs)]) for task, runs in side.items()}}
        for side in (base, head)
    ]
    summary = diff.compare(*results)["summary"]
    return summary["regressions"] + summary["cost_regressions"] > 0


def _trace(run):
    steps = [
        {
            "step_id": str(index),
            "step_index": index,
            "name": step["name"],
            "step_type": f"{step['kind']}_call",
            # Model requests are told apart, or the tool would take every run for a loop.
            "input_payload": step.get("arguments") or ({"turn": index} if step["kind"] == "llm" else {}),
            "status": "error" if step.get("is_error") else "success",
        }
        for index, step in enumerate(run.get("steps", []))
    ]
    tokens = {"estimated_cost_usd": run.get("cost_usd") or 0}
    trace = {
        "trace_id": run["key"],
        "agent_name": "a",
        "task_input": {},
        "steps": steps,
        "total_tokens": tokens,
    }
    return parse_trace_data(trace, "generic")


def trajectory_diff_fails(base, head):
    """It judges one run of each task, against an envelope of base's runs, which is its tolerant mode."""
    for task in base.keys() & head.keys():
        before, after = [*map(_trace, base[task])], _trace(head[task][0])
        if len(before) > 1:
            gate = compare_envelope(BaselineEnvelope.from_runs(before), after)[1]
        else:
            gate = evaluate_gate(compare(before[0], after), max_divergence=0.3, max_cost_increase_pct=10)
        if not gate.passed:
            return True
    return False


if __name__ == "__main__":
    for line in sys.stdin:
        sides = [_by_task(cohort["runs"]) for cohort in json.loads(line)]
        print(json.dumps([tracediff_fails(*sides), trajectory_diff_fails(*sides)]), flush=True)
