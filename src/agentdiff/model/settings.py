"""What a user can decide about a comparison."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Literal

from agentdiff.model.errors import AgentdiffError
from agentdiff.model.rules import Rule
from agentdiff.model.selection import matches

Similarity = Callable[[str, str], float]
"""How alike two texts are in meaning, from 0 to 1."""

Normalizer = Literal["lowercase", "trim", "sort", "basename", "exact"]


@dataclass(frozen=True, kw_only=True)
class ArgumentRule:
    """How to read the arguments at `path` of `tool`. Both may hold `*`; a path covers all under it."""

    tool: str = "*"
    path: str = "*"
    ignore: bool = False
    normalize: Sequence[Normalizer] = ()
    round: int | None = None
    """Decimal places to keep in a number."""
    mask: str | None = None
    """A regular expression for the parts of a text that do not matter."""


@dataclass(frozen=True, kw_only=True)
class Rates:
    """US dollars for a million tokens. A part with no rate of its own costs as much as its whole."""

    input: float
    output: float
    cache_read: float | None = None
    cache_write: float | None = None
    reasoning: float | None = None
    request: float = 0.0
    """For each request, and not for a million."""


PriceOverrides = Mapping[str, Rates]
"""By a model's name, or a pattern for it with `*`."""


@dataclass(frozen=True, kw_only=True)
class Budgets:
    """The largest increase in each median, in percent."""

    max_cost_increase_pct: float = 25
    max_input_token_increase_pct: float = 100
    """Of uncached input tokens."""
    max_output_token_increase_pct: float = 100
    max_duration_increase_pct: float = 100

    def __post_init__(self) -> None:
        for limit in fields(self):
            value = getattr(self, limit.name)
            if not math.isfinite(value) or value < 0:
                flag = limit.name.replace("_", "-")
                raise AgentdiffError(f"--{flag} must be a percentage of 0 or more, not {value}")


@dataclass(frozen=True, kw_only=True)
class Extent:
    """How far an accepted change went. It waives a later finding with its id only within these limits."""

    tasks: Sequence[str] | None = None
    """The tasks that showed it, or None for any. A private name is kept as a checksum."""
    partial: bool = False
    """The tasks moved only in part, so chance has a say in which of them a report lists."""
    up_to: float | None = None
    """The largest `Size.estimate` that is waived, without its sign."""
    values: Sequence[str] | None = None
    """Checksums of the new values, or None for any."""


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How to compare two cohorts."""

    budgets: Budgets = Budgets()
    arguments: Sequence[ArgumentRule] = ()
    accepted: Mapping[str, str] = field(default_factory=dict)
    """Reasons, by finding id."""
    extents: Mapping[str, Extent] = field(default_factory=dict)
    """By finding id. An accepted id that has none waives every change with that id."""
    rules: Sequence[Rule] = ()
    quarantined: Mapping[str, str] = field(default_factory=dict)
    """Reasons, by task. A name may hold `*`."""
    unpaired: bool = False
    """Pool runs by agent, for traffic in which no task repeats."""
    stratify: Sequence[str] = ()
    """Compare only runs that agree on these attributes."""
    cluster_by: str | None = None
    """Runs that share this attribute, such as a user's id, are not independent."""
    similarity: Literal["lexical", "semantic"] | None = None
    """How free text is compared. None leaves it to `AGENTDIFF_SIMILARITY` and `agentdiff.toml`."""

    def quarantine_of(self, task: str) -> str | None:
        return next((reason for name, reason in self.quarantined.items() if matches(task, name)), None)

    @property
    def attributes(self) -> tuple[str, ...]:
        """The keys that `Run.attributes` must hold."""
        return (*self.stratify, *([self.cluster_by] if self.cluster_by else []))
