"""What a worker is asked to do, and what it answers. Both travel as pickles in a private directory."""

import pickle
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from agentdiff.capture.adapters import Transcript


@dataclass(frozen=True, kw_only=True)
class Assignment:
    task: str
    turns: list[Any]
    template: str | None
    """A directory that the agent gets a copy of, to work in."""
    measures_change: bool


@dataclass(frozen=True, kw_only=True)
class AgentJob:
    agent: str
    scorers: list[str]
    """These are imported before the agent is called, so that a mistake in one costs no money."""
    assignments: list[Assignment]
    in_disposable_checkout: bool


@dataclass(frozen=True, kw_only=True)
class Turn:
    prompt: str | None
    transcript: Transcript
    start_ns: int
    end_ns: int
    span: tuple[str, str] | None
    """The trace id and span id of the span around the call. It is None if there is no such span."""


@dataclass(kw_only=True)
class Attempt:
    task: str
    run_id: str
    workspace: str
    turns: list[Turn] = field(default_factory=list)
    error: str | None = None
    change: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class ToolCall:
    name: str
    args: Any
    result: Any = None


@dataclass(frozen=True, kw_only=True)
class Observed:
    """A run, as checks and Python scorers see it."""

    task: str
    input: Any
    output: str | None
    tool_calls: list[ToolCall]
    steps: int
    input_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None
    directory: str
    """As text, because a pickled Path does not load in every version of Python."""

    @property
    def workspace(self) -> Path:
        return Path(self.directory)


@dataclass(frozen=True)
class ScoringJob:
    requests: list[tuple[str, Observed]]


@dataclass(frozen=True, kw_only=True)
class Score:
    value: bool | float | None
    version: str | None
    error: str | None = None


@dataclass(frozen=True)
class Refusal:
    """Why the worker could not start, such as an agent that cannot be imported."""

    reason: str


def append(path: Path, value: object) -> None:
    with path.open("ab") as file:
        file.write(pickle.dumps(value, protocol=5))


def read_all(path: Path) -> Iterator[Any]:
    """Every whole value in the file, which a worker that died may have left short."""
    with suppress(FileNotFoundError, EOFError, pickle.UnpicklingError), path.open("rb") as file:
        while True:
            yield pickle.load(file)
