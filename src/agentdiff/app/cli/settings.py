"""Gives every flag its two other sources: an `AGENTDIFF_*` variable, then a key in `agentdiff.toml`.

`--max-runs` is `AGENTDIFF_MAX_RUNS`, then `max_runs` in the command's own table, then `max_runs` at the top.
"""

import os
from collections.abc import Iterator
from typing import Any

from typer import BadParameter, Context
from typer.core import TyperGroup, TyperOption

from agentdiff.app.cli.commands import COMMANDS, build
from agentdiff.model.errors import AgentdiffError
from agentdiff.project.config.file import ConfigFile

# These are switches on some commands and take a value on others. A shared setting reaches those that it fits.
_SWITCH_OR_TEXT = ("replay", "forward")


def apply_settings(program: TyperGroup, config: ConfigFile) -> None:
    for name, command in program.commands.items():
        own = config.content.get(name)
        table = own if isinstance(own, dict) else {}
        values = config.content | table
        for key, option in _options(command):
            option.envvar = option.envvar or f"AGENTDIFF_{key.upper()}"
            option.show_envvar = False
            if key in _SWITCH_OR_TEXT:
                if _is_switch(os.environ.get(str(option.envvar), option.is_flag)) != bool(option.is_flag):
                    option.envvar = None
                if key not in table and _is_switch(values.get(key)) != bool(option.is_flag):
                    continue
            # `store` is left to `store_location`, which reads it relative to the file.
            if key in values and key != "store" and not isinstance(values[key], dict):
                option.default = _as_typed(values[key], multiple=option.multiple)
                option.required = False
                if str(option.envvar) not in os.environ:
                    _check_value(program, option, f"{config.path}: {name + '.' if key in table else ''}{key}")


def check_keys(config: ConfigFile) -> None:
    """Refuse a key that nothing reads, whichever command is running."""
    if not config.content:
        return
    from agentdiff.project.config.tables import TABLES

    keys = {name: dict(_options(command)) for name, command in build(COMMANDS).commands.items()}
    anywhere = {key for known in keys.values() for key in known}
    for name, value in config.content.items():
        if name in TABLES and (isinstance(value, dict) or name not in anywhere):
            TABLES[name](config)
        elif name in keys and isinstance(value, dict):
            for key in value:
                if key == "store":
                    raise AgentdiffError(
                        f"{config.path}: set 'store' at the top of the file, not in [{name}]"
                    )
                if key not in keys[name]:
                    raise config.unknown_key(f"{name}.{key}", keys[name])
        elif name not in anywhere or isinstance(value, dict):
            raise config.unknown_key(name, {*anywhere, *keys, *TABLES} - {name})


def _is_switch(value: object) -> bool:
    return str(value).lower() in ("1", "0", "true", "false", "yes", "no", "on", "off")


def _check_value(program: TyperGroup, option: TyperOption, source: str) -> None:
    """Typer would blame a flag that the user never typed."""
    try:
        option.process_value(Context(program), option.default)
    except BadParameter as error:
        raise AgentdiffError(f"{source}: {error.message}") from None


def _options(command: Any) -> Iterator[tuple[str, TyperOption]]:
    for parameter in command.params:
        if isinstance(parameter, TyperOption):
            yield max(parameter.opts, key=len).lstrip("-").replace("-", "_"), parameter
    for subcommand in getattr(command, "commands", {}).values():
        yield from _options(subcommand)


def _as_typed(value: Any, *, multiple: bool) -> str | bool | list[str]:
    """A TOML value as the user would have typed it, so that it meets the same checks."""
    if isinstance(value, bool):
        return value
    words = [str(item) for item in (value if isinstance(value, list) else [value])]
    return words if multiple else ",".join(words)
