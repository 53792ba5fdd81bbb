"""The entry point: picks the command, applies settings, and turns errors into a line and an exit status."""

import gc
import os
import sys
from pathlib import Path
from typing import NoReturn

from agentdiff.app.cli.commands import COMMANDS, build
from agentdiff.app.cli.peers import refuse_peer_usage, with_our_flags
from agentdiff.app.cli.settings import apply_settings, check_keys
from agentdiff.model.errors import AgentdiffError, ExitStatus
from agentdiff.project.config import Project, using_project
from agentdiff_collector.errors import CollectorError


def main() -> None:
    # Importing makes many lasting objects and little garbage, so frequent searches for it are wasted.
    gc.set_threshold(50_000)
    arguments = with_our_flags(_with_command(sys.argv[1:]))
    try:
        refuse_peer_usage(arguments)
        program = build(arguments[:1] if arguments and arguments[0] in COMMANDS else COMMANDS)
        project = Project.read(_config_flag(arguments))
        check_keys(project.config)
        apply_settings(program, project.config)
        with using_project(project):
            program.main(arguments, prog_name="agentdiff")
    except AgentdiffError as error:
        _fail(str(error), error.exit_status)
    except CollectorError as error:
        _fail(str(error), ExitStatus.BAD_INPUT)
    except OSError as error:
        cause = f"{os.fsdecode(error.filename)}: {error.strerror}" if error.filename else str(error)
        _fail(cause, ExitStatus.BAD_INPUT)
    except Exception as error:
        if os.environ.get("AGENTDIFF_DEBUG"):
            raise
        # Python's own status for a crash is 1, which a CI job would read as a failed gate.
        _fail(
            f"{error!r}. This is a bug in agentdiff; AGENTDIFF_DEBUG=1 shows where.",
            ExitStatus.CANNOT_COMPARE,
        )


def _with_command(arguments: list[str]) -> list[str]:
    """`agentdiff BASELINE_FILE CANDIDATE_FILE` is short for `agentdiff diff`."""
    if not arguments or arguments[0] in (*COMMANDS, "--help", "--version"):
        return arguments
    first = arguments[0]
    # Unlike `Path.exists`, this takes any text, however long. A folder alone may be a mistyped command.
    existing = [word for word in arguments if os.path.exists(word)]  # noqa: PTH110
    if first.startswith("-"):
        return ["diff", *arguments] if existing else arguments
    names_traces = Path(first).suffix or (first in existing and (existing[1:] or Path(first).is_file()))
    return ["diff", *arguments] if names_traces else arguments


def _config_flag(arguments: list[str]) -> Path | None:
    """`diff --config` names the settings file, which is read before other flags get their defaults."""
    if arguments[:1] == ["diff"]:
        for word, following in zip(arguments, [*arguments[1:], ""], strict=True):
            flag, _, value = word.partition("=")
            if flag == "--config" and (value or following):
                return Path(value or following)
    return None


def _fail(message: str, status: ExitStatus) -> NoReturn:
    from agentdiff.model.terminal import say

    say(f"error: {message}", style="red")
    sys.exit(status)
