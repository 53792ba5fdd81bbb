"""The flags that say how `exec` and `run` capture an agent."""

from typing import Annotated

from typer import Option

from agentdiff.capture.modes import CaptureMode

PANEL = "Capture"

CaptureOption = Annotated[
    CaptureMode,
    Option(
        "--capture",
        metavar="MODE",
        help="otlp (the agent's own spans), proxy (its model requests), or auto (spans if it sends any).",
        rich_help_panel=PANEL,
    ),
]
ReplayOption = Annotated[
    bool,
    Option(
        "--replay",
        help="While head sends the same requests as base, give it base's answers and pay nothing.",
        rich_help_panel=PANEL,
    ),
]
ForwardOption = Annotated[
    bool,
    Option(
        "--forward",
        help="Also send the agent's telemetry to the endpoint that your environment names.",
        rich_help_panel=PANEL,
    ),
]
