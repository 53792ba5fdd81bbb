"""The record of how often held-out tasks were run, and the budget for that."""

import fcntl
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from agentdiff.model.errors import AgentdiffError
from agentdiff.model.files import read_text
from agentdiff.project.git import project_root
from agentdiff.runner.harnesses.suite.suite import Suite


class _Use(msgspec.Struct):
    suite: str
    hash: str
    tasks: list[str]
    time: datetime
    over_budget: bool


class _TracediffState(msgspec.Struct):
    holdout_reveals: int = 0


def uses_of(suite: Suite) -> int:
    """The most uses of any held-out task. They are counted by task, so editing the suite resets nothing."""
    ledger = _ledger(suite)
    try:
        uses = msgspec.json.Decoder(_Use).decode_lines(ledger.read_bytes() if ledger.exists() else b"")
    except msgspec.DecodeError as error:
        raise AgentdiffError(f"{ledger} is damaged: {error}") from None
    counts = Counter(task for use in uses if use.suite == suite.name for task in use.tasks)
    return _uses_in_tracediff(suite) + max((counts[task.id] for task in suite.tasks("holdout")), default=0)


def check_budget(suite: Suite, *, allow_overrun: bool) -> None:
    if uses_of(suite) >= (budget := suite.content.max_holdout_reveals) and not allow_overrun:
        raise AgentdiffError(
            f"suite '{suite.name}' has spent its holdout budget (max_holdout_reveals: {budget}). "
            "Tasks that are run often stop being a fair test. "
            "Write new ones, or pass --allow-holdout-overrun."
        )


def spend_use(suite: Suite, tasks: list[str], *, allow_overrun: bool) -> int:
    """Record that these held-out tasks are about to run, and return the number of this use."""
    ledger = _ledger(suite)
    if not ledger.parent.exists():
        ledger.parent.mkdir(mode=0o700, exist_ok=True)
        (ledger.parent / ".gitignore").write_text("*\n")
    with ledger.open("ab") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        check_budget(suite, allow_overrun=allow_overrun)
        number = uses_of(suite) + 1
        use = _Use(
            suite.name, suite.hash, tasks, datetime.now(UTC), number > suite.content.max_holdout_reveals
        )
        file.write(msgspec.json.encode(use) + b"\n")
    return number


def _ledger(suite: Suite) -> Path:
    # Not beside the suite, where writing it would leave the tree too dirty for the next `run`.
    return project_root(suite.path.parent) / ".agentdiff" / "holdout.jsonl"


def _uses_in_tracediff(suite: Suite) -> int:
    path = suite.path.with_name(".tracediff-state.json")
    if not path.exists():
        return 0
    try:
        state = msgspec.json.decode(read_text(path), type=dict[str, _TracediffState])
    except msgspec.DecodeError as error:
        raise AgentdiffError(f"{path} is damaged: {error}") from None
    return state.get(suite.hash, _TracediffState()).holdout_reveals
