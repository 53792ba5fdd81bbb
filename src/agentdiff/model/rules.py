"""Rules that every run must keep, and what checking them found."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from msgspec import Struct

SequenceMode = Literal["subset", "strict", "unordered"]


@dataclass(frozen=True, kw_only=True)
class Rule:
    """One entry of `[[rules]]`. A run must meet every condition that is set. Tool names may hold `*`."""

    name: str
    tasks: Sequence[str] = ()
    """The tasks that it applies to, written as for `--evals`. Empty means every task."""
    tool: str = "*"
    max_calls: int | None = None
    min_calls: int | None = None
    after: str | None = None
    """Each call of `tool` needs an earlier call of this tool that did not fail."""
    before: str | None = None
    """Each call of `tool` that did not fail needs a later call of this tool that did not fail."""
    same: Sequence[str] = ()
    """Paths of the arguments that the earlier or later call must share."""
    argument: str | None = None
    """The path of the argument that `min`, `max`, `one_of` and `pattern` bound."""
    min: float | None = None
    max: float | None = None
    one_of: Sequence[Any] | None = None
    pattern: str | None = None
    called_with: Mapping[str, Any] | None = None
    """Some call of `tool` must have arguments that contain these."""
    sequence: Sequence[str] | None = None
    """The tools that the run must call. `mode` says how exactly."""
    mode: SequenceMode = "subset"
    sql: str | None = None
    """A query that returns the `run_key` of each run that breaks the rule."""


class Breach(Struct, kw_only=True, frozen=True):
    """Where one run broke a rule."""

    run: str
    """The run's key."""
    task: str
    step: int | None = None
    """The index in `Run.steps`. None if the breach is something that the run did not do."""
    position: int | None = None
    """The same step's place among the run's tool calls, as in the SQL view `tool_calls`."""
    summary: str
    summary_without_values: str | None = None
    """Takes the place of `summary` when values are hidden. None if `summary` holds none."""


class RuleCount(Struct, kw_only=True, frozen=True):
    """How the runs of one ref fared under a rule."""

    runs: int
    """The runs of the tasks that the rule applies to."""
    breached: int
    unknown: int
    """The runs that lack the evidence to tell."""


class RuleResult(Struct, kw_only=True, frozen=True):
    """One rule, checked on head, or on the single ref of `agentdiff check`."""

    name: str
    status: Literal["kept", "broken", "not_worse", "accepted", "unknown", "unused"]
    """`not_worse`: base breaks it too, and no rise is confirmed. `unused`: none of its tasks ran."""
    base: RuleCount | None = None
    head: RuleCount
    breaches: tuple[Breach, ...] = ()
    """The first few of head's."""
    warnings: tuple[str, ...] = ()
