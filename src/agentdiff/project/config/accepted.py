"""`agentdiff-accepted.toml`: intended changes and quarantined tasks, in a file to commit."""

from collections.abc import Sequence
from pathlib import Path

import tomlkit

from agentdiff.model.errors import AgentdiffError
from agentdiff.project.config.file import ConfigFile, read_config

_TABLES = ("accepted", "quarantined")
_HEADER = "# Written by `agentdiff accept`. What is listed here shows in reports, but fails no gate.\n"


def write_entries(path: Path, ids: Sequence[str], tasks: Sequence[str], reason: str | None) -> None:
    """Set entries, or remove them if `reason` is None. Comments and other entries stay as they are."""
    known = read_entries(path)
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


def read_entries(path: Path) -> list[dict[str, str]]:
    """The reasons for accepted findings by id, then those for quarantined tasks by name."""
    file = read_config(path) if path.exists() else ConfigFile()
    for name in file.content:
        if name not in _TABLES:
            raise file.unknown_key(name, _TABLES)
    return [file.table(name, dict[str, str], {}) for name in _TABLES]
