"""The options and limits for a pair of runs, from flags and from `agentdiff.toml`."""

from dataclasses import replace
from typing import Any

from agentdiff.diff.align.options import Options
from agentdiff.diff.gates.envelope import Policy, Tolerances
from agentdiff.diff.gates.pair import Limits
from agentdiff.project.config.arguments import read_argument_rules
from agentdiff.project.config.file import ConfigFile
from agentdiff.project.config.pairs import read_cli, read_compare, read_invariants, read_scenario
from agentdiff.project.config.rules import read_rules


def read_policy(
    config: ConfigFile, *, limits: dict[str, Any], options: dict[str, Any], scenario: str | None = None
) -> Policy:
    """`limits` and `options` hold the flags, by field name. Each wins over the file unless it is None."""
    chosen = read_scenario(config, scenario)
    flags = {name: value for name, value in limits.items() if value is not None}
    configured = {name: value for name, value in read_cli(config).given().items() if name.startswith("max_")}
    configured |= read_invariants(config).given() | chosen.hard_invariants.given()
    configured["allow_identical_loops"] = not configured.pop("fail_on_identical_loops", True)
    tolerances = Tolerances(
        **chosen.tolerances.given(),
        max_cost_increase_pct=flags.get("max_cost_delta", chosen.max_cost_increase_pct),
        sample_runs=max(chosen.sample_runs, 2),
        strict=chosen.mode == "strict",
    )
    return Policy(
        options=Options(
            **read_compare(config).given()
            | {name: value for name, value in options.items() if value is not None},
            rules=read_argument_rules(config),
        ),
        limits=Limits(
            **configured | flags, needs_cost="max_cost_delta" in configured | flags, rules=read_rules(config)
        ),
        tolerances=replace(
            tolerances, divergence_ceiling=flags.get("max_divergence", tolerances.divergence_ceiling)
        ),
    )
