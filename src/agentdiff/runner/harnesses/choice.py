"""Which harness the command line and the app directory call for."""

from collections.abc import Sequence
from pathlib import Path

from agentdiff.model.errors import AgentdiffError
from agentdiff.runner.harnesses.command import Command
from agentdiff.runner.harnesses.eve import eve_harness
from agentdiff.runner.harnesses.promptfoo import promptfoo_harness
from agentdiff.runner.harnesses.suite.harness import SuiteHarness
from agentdiff.runner.harnesses.suite.suite import DEFAULT_NAME
from agentdiff.runner.process.harness import Harness

# Each gives a harness if the command is its own, or, without a command, if the directory is its kind of app.
_KNOWN = (eve_harness, promptfoo_harness)


def choose_harness(
    *,
    command: Sequence[str],
    app_dir: Path,
    suite: Path | None,
    agent: str | None,
    split: str | None,
    results: Path | None,
    allow_holdout_overrun: bool,
    redact: Sequence[str] | None = None,
) -> Harness:
    wants_suite = bool(suite or agent or split)
    if command and wants_suite:
        raise AgentdiffError(
            "give either a suite (--suite, --agent, --split) or a command after --, not both"
        )
    if results is not None:
        if not command:
            raise AgentdiffError("--results names the file that a command writes. Give the command after --.")
        return Command(command, results)
    if not wants_suite and (known := next(filter(None, (find(command, app_dir) for find in _KNOWN)), None)):
        return known
    if command:
        return Command(command, None)
    if suite is None and not (app_dir / DEFAULT_NAME).exists():
        raise AgentdiffError(
            "there is nothing to run. Give your evals' command after --, or a suite with --suite. "
            "`agentdiff init` writes a starter suite."
        )
    return SuiteHarness(
        suite or app_dir / DEFAULT_NAME,
        app_dir=app_dir,
        agent=agent,
        split=split,
        allow_holdout_overrun=allow_holdout_overrun,
        redact=redact,
    )
