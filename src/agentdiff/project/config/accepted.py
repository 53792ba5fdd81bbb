"""`agentdiff-accepted.toml`: intended changes and quarantined tasks, in a file to commit."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import tomlkit
from pydantic import BaseModel, ConfigDict, NonNegativeFloat

from agentdiff.model.errors import AgentdiffError
from agentdiff.model.files import read_text
from agentdiff.model.settings import Extent
from agentdiff.project.config.file import ConfigFile, read_config

_TABLES = ("accepted", "quarantined")
_HEADER = "# Written by `agentdiff accept`. What is listed here shows in reports, but fails no gate.\n"


class _Entry(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    reason: str
    tasks: list[str] | None = None
    partial: bool = False
    up_to: NonNegativeFloat | None = None
    values: list[str] | None = None


@dataclass(frozen=True)
class Entries:
    accepted: dict[str, str]
    """Reasons, by finding id."""
    extents: dict[str, Extent]
    """By finding id. An entry that is only a reason has none."""
    quarantined: dict[str, str]
    """Reasons, by task."""


def read_entries(path: Path) -> Entries:
    file = read_config(path) if path.exists() else ConfigFile()
    for name in file.content:
        if name not in _TABLES:
            raise file.unknown_key(name, _TABLES)
    given = file.table("accepted", dict[str, object], {})
    tables = {id_: {"reason": entry} if isinstance(entry, str) else entry for id_, entry in given.items()}
    entries = ConfigFile(path=path, content={"accepted": tables}).table("accepted", dict[str, _Entry], {})
    extents = {id_: Extent(**entry.model_dump(exclude={"reason"})) for id_, entry in entries.items()}
    return Entries(
        accepted={id_: entry.reason for id_, entry in entries.items()},
        extents={id_: extent for id_, extent in extents.items() if extent != Extent()},
        quarantined=file.table("quarantined", dict[str, str], {}),
    )


def add_entries(path: Path, findings: Mapping[str, Extent | None], tasks: Sequence[str], reason: str) -> None:
    """Accept `findings` and quarantine `tasks`. Comments and other entries stay as they are."""
    document = _document(path)
    for id_, extent in findings.items():
        limits = asdict(extent or Extent())
        entry = {key: value for key, value in limits.items() if value is not None and value is not False}
        table = document.setdefault("accepted", tomlkit.table())
        table.pop(id_, None)
        table[id_] = {"reason": reason, **entry} if entry else reason
    for task in tasks:
        document.setdefault("quarantined", tomlkit.table())[task] = reason
    _write(path, document)


def remove_entries(path: Path, ids: Sequence[str], tasks: Sequence[str]) -> None:
    document = _document(path)
    for table, keys in zip(_TABLES, (ids, tasks), strict=True):
        for key in dict.fromkeys(keys):
            if key not in document.get(table, {}):
                raise AgentdiffError(f"'{key}' is not {table} in {path}")
            document.setdefault(table, tomlkit.table()).pop(key)
    _write(path, document)


def _document(path: Path) -> tomlkit.TOMLDocument:
    read_entries(path)
    return tomlkit.parse(read_text(path) if path.exists() else _HEADER)


def _write(path: Path, document: tomlkit.TOMLDocument) -> None:
    path.write_bytes(tomlkit.dumps(document).encode(errors="replace"))
