"""The tables of `agentdiff.toml` that are not defaults for flags, each with the function that reads it."""

from collections.abc import Callable

from agentdiff.project.config import pairs
from agentdiff.project.config.arguments import read_argument_rules
from agentdiff.project.config.file import ConfigFile
from agentdiff.project.config.prices import read_prices
from agentdiff.project.config.rules import read_rules

TABLES: dict[str, Callable[[ConfigFile], object]] = {
    "arguments": read_argument_rules,
    "rules": read_rules,
    "prices": read_prices,
    **pairs.TABLES,
}
