from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from agentdiff.app.cli.capture_flags import PANEL, CaptureOption, ForwardOption
from agentdiff.app.cli.options import StoreOption
from agentdiff.app.cli.redacting import RedactOption
from agentdiff.app.cli.run_flags import ENV_FILE_HELP


def exec_(
    command: Annotated[list[str], Argument(metavar="-- COMMAND...", help="What runs the agent.")],
    runs: Annotated[int, Option("--runs", metavar="N", min=1, help="Run it this many times.")] = 1,
    ref: Annotated[
        str | None, Option("--ref", metavar="REF", help="Store the runs under this name, not the commit.")
    ] = None,
    label: Annotated[
        str | None,
        Option("--label", metavar="LABEL", help="Name a setting, or name and set it: MODEL=small."),
    ] = None,
    env_file: Annotated[list[Path] | None, Option("--env-file", metavar="FILE", help=ENV_FILE_HELP)] = None,
    capture: CaptureOption = "auto",
    replay: Annotated[
        str | None,
        Option(
            "--replay",
            metavar="REF",
            help="Answer model requests offline, with the responses that were recorded at this ref.",
            rich_help_panel=PANEL,
        ),
    ] = None,
    forward: ForwardOption = False,
    store: StoreOption = None,
    redact: RedactOption = None,
) -> None:
    """Run a command and store what its agent does, tagged with the present commit.

    For example: agentdiff exec --runs 5 -- python agent.py

    Exits with the command's own status.
    """
    from agentdiff.api.reading import open_reader
    from agentdiff.model.terminal import say
    from agentdiff.runner.process.foreground import capture_command, describe_capture

    captured = capture_command(
        command,
        open_reader(store),
        runs=runs,
        ref=ref,
        label=label,
        env_files=env_file or (),
        redact=redact,
        mode=capture,
        replay=replay,
        forward=forward,
    )
    say(describe_capture(captured), style=None if captured.runs and not captured.misses else "yellow")
    raise Exit(captured.exit_status)
