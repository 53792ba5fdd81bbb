"""`agentdiff-accepted.toml`: intended changes and quarantined tasks, in a file to commit."""

from collections.abc import Sequence
from pathlib import Path

import tomlkit

from agentdiff.config.arguments import read_argument_rules
from agentdiff.config.file import ConfigFile, read_config
from agentdiff.errors import AgentdiffError
from agentdiff.git import project_root
from agentdiff.verdicts.settings import Settings

FILE_NAME = "agentdiff-accepted.toml"
_TABLES = ("accepted", "quarantined")
_HEADER = "# Written by `agentdiff accept`. What is listed here shows in reports, but fails no gate.\n"


def read_settings(config: ConfigFile | None = None) -> Settings:
    """The project's argument rules, accepted findings and quarantined tasks."""
    config = config or read_config()
    accepted, quarantined = _read(accepted_path(config))
    return Settings(arguments=read_argument_rules(config), accepted=accepted, quarantined=quarantined)


def accepted_path(config: ConfigFile) -> Path:
    """Beside `agentdiff.toml`, or else in the project's root."""
    return (config.path.parent if config.path else project_root()) / FILE_NAME


def write_entries(path: Path, ids: Sequence[str], tasks: Sequence[str], reason: str | None) -> None:
    """Set entries, or remove them if `reason` is None. Comments and other entries stay as they are."""
    known = _read(path)
    document = tomlkit.parse(path.read_text(encoding="utf-8-sig") if path.exists() else _HEADER)
    for table, keys, present in zip(_TABLES, (ids, tasks), known, strict=True):
        for key in dict.fromkeys(keys):
            if reason is not None:
                document.setdefault(table, tomlkit.table())[key] = reason
            elif key in present:
                document.setdefault(table, tomlkit.table()).pop(key)
            else:
                raise AgentdiffError(f"'{key}' is not {table} in {path}")
    path.write_bytes(tomlkit.dumps(document).encode(errors="replace"))


def _read(path: Path) -> list[dict[str, str]]:
    file = read_config(path) if path.exists() else ConfigFile()
    for name in file.content:
        if name not in _TABLES:
            raise file.unknown_key(name, _TABLES)
    return [file.table(name, dict[str, str], {}) for name in _TABLES]
