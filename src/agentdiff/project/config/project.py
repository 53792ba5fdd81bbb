"""The project's settings as one value, so that `agentdiff.toml` is read once and all parts agree on it."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from agentdiff.model.errors import AgentdiffError
from agentdiff.project.config.file import ConfigFile, find_config, read_config
from agentdiff.project.git import project_root

if TYPE_CHECKING:
    from agentdiff.model.settings import PriceOverrides, Settings
    from agentdiff_collector.redaction import Redaction

_ACCEPTED_FILE = "agentdiff-accepted.toml"


@dataclass(frozen=True, kw_only=True)
class Project:
    """A repository and its `agentdiff.toml`. Each table is checked when it is first used."""

    root: Path
    config: ConfigFile

    @classmethod
    def read(cls, config_path: Path | None = None) -> "Project":
        """The project around the working directory. `config_path` names its settings file."""
        root = project_root()
        return cls(root=root, config=read_config(config_path or find_config(root)))

    def store_location(self, store: str | os.PathLike[str] | None = None) -> str:
        """`store`, else `AGENTDIFF_STORE`, else the file's `store`, else `.agentdiff` in the root."""
        if named := store or os.environ.get("AGENTDIFF_STORE"):
            return os.fspath(named)
        path, configured = self.config.path, self.config.content.get("store")
        if path is None or configured is None:
            return str(self.root / ".agentdiff")
        if not isinstance(configured, str):
            raise AgentdiffError(f"{path}: store must be a path or an s3:// address, in quotes")
        return configured if "://" in configured else str(path.parent / os.path.expanduser(configured))  # noqa: PTH111

    def redaction(self, rules: Sequence[str] | None = None) -> "Redaction":
        """`rules`, else those of `AGENTDIFF_REDACT`, else the file's `redact`."""
        from agentdiff_collector.redaction import Redaction

        rules = rules or os.environ.get("AGENTDIFF_REDACT", "").split() or self._redaction_rules()
        return Redaction(rules, fingerprint_key=os.environ.get("AGENTDIFF_FINGERPRINT_KEY", ""))

    @cached_property
    def prices(self) -> "PriceOverrides":
        from agentdiff.project.config.prices import read_prices

        return read_prices(self.config)

    @property
    def accepted_path(self) -> Path:
        """The file of accepted findings: beside `agentdiff.toml`, or else in the root."""
        return (self.config.path.parent if self.config.path else self.root) / _ACCEPTED_FILE

    def settings(self) -> "Settings":
        """How to compare. Accepted findings are read each time, since the web view outlives `accept`."""
        from agentdiff.model.settings import Settings
        from agentdiff.project.config.accepted import read_entries
        from agentdiff.project.config.arguments import read_argument_rules
        from agentdiff.project.config.rules import read_rules

        entries = read_entries(self.accepted_path)
        return Settings(
            arguments=read_argument_rules(self.config),
            rules=read_rules(self.config),
            accepted=entries.accepted,
            extents=entries.extents,
            quarantined=entries.quarantined,
        )

    def _redaction_rules(self) -> list[str]:
        value = self.config.content.get("redact", [])
        rules = value if isinstance(value, list) else [value]
        if not all(isinstance(rule, str) for rule in rules):
            raise AgentdiffError(f'{self.config.path}: redact must be a list of rules, such as ["secrets"]')
        return rules


_in_use: list[Project] = []


@contextmanager
def using_project(project: Project) -> Iterator[None]:
    """Make `project` the current one in every thread, for the length of one command."""
    _in_use.append(project)
    try:
        yield
    finally:
        _in_use.pop()


def current_project() -> Project:
    """The project of the running command. In a Python program, the one around the working directory."""
    return _in_use[-1] if _in_use else Project.read()
