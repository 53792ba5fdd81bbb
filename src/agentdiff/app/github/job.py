"""The workflow job around a step: its event, the step's inputs, and the ways to answer."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal


@dataclass(frozen=True)
class Job:
    env: Mapping[str, str]
    event: dict[str, Any]

    @classmethod
    def current(cls) -> "Job":
        path = os.environ.get("GITHUB_EVENT_PATH")
        return cls(os.environ, json.loads(Path(path).read_bytes()) if path else {})

    @property
    def workspace(self) -> Path:
        return Path(self.env["GITHUB_WORKSPACE"])

    def input(self, name: str) -> str:
        return self.env.get(f"INPUT_{name.upper().replace('-', '_')}", "").strip()

    def field(self, path: str) -> Any:
        """The value at a dotted path of the event, or None."""
        value: Any = self.event
        for key in path.split("."):
            value = (value or {}).get(key)
        return value

    def set_output(self, name: str, value: object) -> None:
        self.append("GITHUB_OUTPUT", f"{name}={value}")

    def append(self, variable: str, text: str) -> None:
        with Path(self.env[variable]).open("a", encoding="utf-8") as file:
            print(text, file=file)


def annotate(level: Literal["error", "warning"], message: str) -> None:
    escaped = message.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")
    print(f"::{level} title=agentdiff::{escaped}", flush=True)
