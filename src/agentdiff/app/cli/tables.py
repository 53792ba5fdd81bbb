"""The tables of `agentdiff.toml` that are not defaults for flags, each with the function that reads it."""

from collections.abc import Callable

from agentdiff.config.arguments import read_argument_rules
from agentdiff.config.file import ConfigFile
from agentdiff.config.prices import read_prices
from agentdiff.pairs import settings

TABLES: dict[str, Callable[[ConfigFile], object]] = {
    "arguments": read_argument_rules,
    "prices": read_prices,
    **settings.TABLES,
}
