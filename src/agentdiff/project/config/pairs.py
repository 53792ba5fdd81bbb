"""agent-trajectory-diff's tables in `agentdiff.toml`. They set what no flag or other key does."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, NonNegativeInt

from agentdiff.model.errors import AgentdiffError
from agentdiff.project.config.file import ConfigFile


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid")

    def given(self) -> dict[str, Any]:
        return self.model_dump(exclude_none=True)


class Cli(_Table):
    format: Literal["text", "terminal", "rich", "json", "markdown", "pr"] | None = None
    baseline: str | None = None
    stale_baseline_days: NonNegativeInt | None = None
    max_loops: NonNegativeInt | None = None
    max_divergence: NonNegativeFloat | None = None
    max_cost_delta: float | None = None
    max_wasted_effort: NonNegativeFloat | None = None
    max_recovery_ratio: NonNegativeFloat | None = None


class Assertions(_Table):
    max_divergence: NonNegativeFloat | None = None
    max_cost_increase_pct: float | None = None
    allow_loops: bool | None = None
    max_wasted_effort: NonNegativeFloat | None = None
    max_recovery_step_ratio: NonNegativeFloat | None = None
    allow_changed_arguments: bool | None = None


class Compare(_Table):
    detect_loops: bool | None = None
    strict_tool_signatures: bool | None = None


class Adapter(_Table):
    name: str = "auto"


class Invariants(_Table):
    fail_on_identical_loops: bool | None = None
    max_tool_repeats: NonNegativeInt | None = None


class _Tolerances(_Table):
    step_count_std_dev: NonNegativeFloat | None = None
    divergence_ceiling: NonNegativeFloat | None = None


class Scenario(_Table):
    mode: Literal["statistical", "strict"] = "statistical"
    sample_runs: int = Field(default=3, ge=1)
    max_cost_increase_pct: float = 20.0
    hard_invariants: Invariants = Invariants()
    tolerances: _Tolerances = _Tolerances()


def read_cli(config: ConfigFile) -> Cli:
    return config.table("cli", Cli, Cli())


def read_assertions(config: ConfigFile) -> Assertions:
    return config.table("assertions", Assertions, Assertions())


def read_compare(config: ConfigFile) -> Compare:
    return config.table("compare", Compare, Compare())


def read_adapter(config: ConfigFile) -> Adapter:
    return config.table("adapter", Adapter, Adapter())


def read_invariants(config: ConfigFile) -> Invariants:
    return config.table("invariants", Invariants, Invariants())


def _read_scenarios(name: str, config: ConfigFile) -> dict[str, Scenario]:
    return config.table(name, dict[str, Scenario], {})


TABLES: dict[str, Callable[[ConfigFile], object]] = {
    "cli": read_cli,
    "assertions": read_assertions,
    "compare": read_compare,
    "adapter": read_adapter,
    "invariants": read_invariants,
    "scenario": partial(_read_scenarios, "scenario"),
    "scenarios": partial(_read_scenarios, "scenarios"),
}


def read_scenario(config: ConfigFile, name: str | None) -> Scenario:
    """The one named, or the only one there is."""
    known = _read_scenarios("scenario", config) | _read_scenarios("scenarios", config)
    if name is None:
        return next(iter(known.values())) if len(known) == 1 else Scenario()
    if name not in known:
        raise AgentdiffError(
            f"no [scenario.{name}] in {config.path or 'agentdiff.toml'}. Known: {', '.join(known) or 'none'}"
        )
    return known[name]
