"""The files that a project starts with: a suite, and a workflow that runs it on pull requests."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Sequence
from importlib.metadata import distribution
from typing import Any

import yaml

from agentdiff.diff.rules.conditions import is_subsequence
from agentdiff.model.run import Run

MAX_TASKS = 50
UNKNOWN_ACTION = "YOUR_ORG/agentdiff@main"

_HEAD = """\
# Compare two refs with: agentdiff run --base main
suite: starter
# A function that takes a task's input and returns the answer or the messages. It may be async.
{agent}
# Raise this to keep a share of the tasks out of everyday runs.
holdout_fraction: 0

"""
_EXAMPLE = """\
tasks:
  - id: refund
    input: Please refund order A-100.
    expect:
      tools: [lookup_order, issue_refund]
      forbidden_tools: [delete_account]
      args:
        issue_refund: {order_id: A-100}
      max_tool_calls: 4
    checks:
      - {type: output_contains, value: refund}

  - id: follow-up
    turns:
      - My order is A-100.
      - Which order did I mention?
    checks:
      - {type: output_contains, value: A-100}
"""
_WORKFLOW = """\
name: agentdiff
on: pull_request

permissions:
  contents: read
  pull-requests: write

jobs:
  compare:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      # Set up here whatever installs the agent's dependencies, and give its model's key under env.
      - uses: {action}
        with:
          working-directory: {directory}
          suite: {suite}
"""


def starter_suite(tasks: list[dict[str, Any]], agent: str | None) -> str:
    head = _HEAD.format(agent=f"agent: {json.dumps(agent)}" if agent else "# agent: my_agent:run")
    return head + (
        yaml.safe_dump({"tasks": tasks}, sort_keys=False, allow_unicode=True) if tasks else _EXAMPLE
    )


def tasks_from(runs: Sequence[Run]) -> list[dict[str, Any]]:
    """The most frequent tasks, each expecting only what all of its good runs did."""
    by_task = defaultdict(list)
    for run in runs:
        by_task[run.task].append(run)
    tasks: dict[str, dict[str, Any]] = {}
    for own in sorted(by_task.values(), key=len, reverse=True)[:MAX_TASKS]:
        first = own[0]
        stem = (
            first.task if first.task_source == "tag" else "-".join(re.findall(r"\w+", first.task.lower())[:6])
        )
        name = f"{stem or 'task'}-{len(tasks) + 1}" if stem in tasks or not stem else stem
        good = [run for run in own if run.passed is not False and not run.error]
        tasks[name] = {"id": name, "input": first.prompt or first.task} | (
            {"expect": _expect(good)} if good else {}
        )
    return list(tasks.values())


def _expect(runs: Sequence[Run]) -> dict[str, Any]:
    sequences = [[call.name for call in run.tool_calls] for run in runs]
    tools: list[str] = []
    for name in dict.fromkeys(sequences[0]):
        if all(is_subsequence([*tools, name], sequence) for sequence in sequences):
            tools.append(name)
    # Calls that were issued together may be listed in another order next time.
    together = {call.name for run in runs for call in run.tool_calls if call.parallel is not None}
    loose = [name for name in tools if name in together][1:]
    expect: dict[str, Any] = {"tools": [name for name in tools if name not in loose]} if tools else {}
    # Twice the most that was seen leaves room for an agent's ordinary variation.
    expect["max_tool_calls"] = max(2 * max(map(len, sequences)), 1)
    costs = [run.cost_usd for run in runs if run.cost_usd]
    if len(costs) == len(runs):
        expect["max_cost_usd"] = math.ceil(2 * max(costs) * 1000) / 1000
    return expect


def starter_workflow(*, action: str, directory: str, suite: str) -> str:
    return _WORKFLOW.format(
        action=json.dumps(action), directory=json.dumps(directory), suite=json.dumps(suite)
    )


def installed_action() -> str:
    """The action at the commit that this copy was installed from, if that is on GitHub."""
    source = json.loads(distribution("agentdiff-otel").read_text("direct_url.json") or "{}")
    found = re.search(r"github\.com[/:]([\w.-]+/[\w.-]+?)(?:\.git)?/?$", source.get("url", ""))
    return (
        f"{found[1]}@{source['vcs_info']['commit_id']}" if found and "vcs_info" in source else UNKNOWN_ACTION
    )
