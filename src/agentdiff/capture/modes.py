"""The ways in which `exec` and `run` get an agent's runs. Standard library only."""

from typing import Literal

CaptureMode = Literal["auto", "otlp", "proxy"]
"""`otlp` stores the spans that the agent exports, and `proxy` stores its requests to the model. `auto` takes
the spans if there are any, and otherwise the requests."""
