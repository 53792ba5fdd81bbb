"""The flags that `run`, `estimate` and `bisect` share: one for each field of `Request`."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from agentdiff.app.cli.capture_flags import CaptureOption, ForwardOption, ReplayOption
from agentdiff.app.cli.flag_groups import with_group
from agentdiff.app.cli.options import RunByOption, StoreOption, TaskByOption
from agentdiff.app.cli.redacting import RedactOption
from agentdiff.runner.request import Evaluator, InstallMode, Request


def _flag(kind: Any, name: str, metavar: str | None, help: str, panel: str | None = None) -> Any:
    return Annotated[kind, Option(name, metavar=metavar, help=help, rich_help_panel=panel)]


_words, _paths = list[str] | None, list[Path] | None
_checkouts = functools.partial(_flag, panel="Checkouts")
_limits = functools.partial(_flag, panel="Limits")
_suites = functools.partial(_flag, panel="Suites and results")

ENV_FILE_HELP = "Give the command the variables in this file. Repeatable."

_FLAGS = {
    "command": Annotated[
        _words, Argument(metavar="[-- COMMAND...]", help="What runs the agent's evals once.")
    ],
    "base": _flag(str, "--base", "REF", "The ref to compare against, such as main."),
    "head": _flag(str, "--head", "REF", "The ref that may have changed. WORKTREE is the uncommitted work."),
    "runs": _flag(int, "--runs", "N", "Repeats of the command at each ref."),
    "evals": _flag(_words, "--evals", "LIST", "Only these tasks, named to the command in AGENTDIFF_TASKS."),
    "label": _flag(
        _words, "--label", "LABEL", "Twice, for two settings at one commit: --label MODEL=a --label MODEL=b."
    ),
    "evaluator": _flag(
        Evaluator,
        "--evaluator",
        "WHOSE",
        "If the evals changed, measure both refs with those of head or of base, or each with its own.",
    ),
    "validity_path": _flag(
        _words, "--validity-path", "GLOB", "More evaluator files, besides evals/**. Repeatable, or a list."
    ),
    "repo": _checkouts(Path, "--repo", "DIR", "The repository, if not this one. Paths start there."),
    "app_dir": _checkouts(Path, "--app-dir", "DIR", "Where in the repository the command runs."),
    "install_mode": _checkouts(
        InstallMode,
        "--install-mode",
        "MODE",
        "scripts-off, scripts-on (dependencies may run build scripts), or none (use the packages you have).",
    ),
    "env_file": _checkouts(_paths, "--env-file", "FILE", ENV_FILE_HELP),
    "copy": _checkouts(
        _paths, "--copy", "PATH", "Copy this ignored file or directory into each. Repeatable."
    ),
    "max_runs": _limits(
        int | None,
        "--max-runs",
        "N",
        "The most repeats of each ref, with those that confirm a suspected change.",
    ),
    "timeout": _limits(
        float, "--timeout", "SECONDS", "Kill a repeat, and all that it started, after this long."
    ),
    "max_concurrency": _limits(
        int | None, "--max-concurrency", "N", "Repeats at once; for a suite or an Eve app, tasks at once."
    ),
    "max_spend": _limits(float | None, "--max-spend", "USD", "Stop with exit status 4 above this cost."),
    "cache": _limits(bool, "--cache/--no-cache", None, "Reuse either commit's repeats for 24 hours."),
    "suite": _suites(Path | None, "--suite", "FILE", "Run this suite instead of a command."),
    "agent": _suites(str | None, "--agent", "MODULE:FUNCTION", "The callable that the suite runs."),
    "split": _suites(str | None, "--split", "SPLIT", "Which of the suite's tasks: dev, holdout or all."),
    "allow_holdout_overrun": _suites(
        bool, "--allow-holdout-overrun", None, "Use the holdout past its budget."
    ),
    "results": _suites(
        Path | None,
        "--results",
        "FILE",
        "Join outcomes from this JUnit XML, JSON Lines or CSV after each repeat.",
    ),
    "capture": CaptureOption,
    "replay": ReplayOption,
    "forward": ForwardOption,
    "store": StoreOption,
    "run_by": RunByOption,
    "task_by": TaskByOption,
    "redact": RedactOption,
}


def with_request(
    command: Callable[..., None], instead: dict[str, tuple[Any, Any] | None] | None = None
) -> Callable[..., None]:
    """Give a command these flags in place of its parameter `request`.

    `instead` gives a field another flag and default, or with None leaves its flag out.
    """
    usual = {name: (flag, getattr(Request, name, "")) for name, flag in _FLAGS.items()}
    chosen = {name: pair for name, pair in (usual | (instead or {})).items() if pair}
    flags = [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            annotation=flag,
            default=None if default == () else default,
        )
        for name, (flag, default) in chosen.items()
    ]

    def make(values: dict[str, Any], _: object) -> Request:
        return Request(**{name: value for name, value in values.items() if value is not None})

    return with_group(command, "request", flags, make)
