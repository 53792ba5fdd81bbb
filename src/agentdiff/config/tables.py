"""The tables of `agentdiff.toml` that are not defaults for flags, each with the function that reads it."""

from collections.abc import Callable

from agentdiff.config.file import ConfigFile

TABLES: dict[str, Callable[[ConfigFile], object]] = {}
