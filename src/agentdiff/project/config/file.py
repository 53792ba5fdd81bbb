"""Finding and parsing `agentdiff.toml`."""

import os
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar

from agentdiff.model.errors import AgentdiffError

FILE_NAME = "agentdiff.toml"

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class ConfigFile:
    """The parsed file. Without one, `path` is None and every table is absent."""

    path: Path | None = None
    content: dict[str, Any] = field(default_factory=dict)

    def table(self, name: str, shape: type[T], default: T) -> T:
        """The table `name`, checked against `shape` by pydantic."""
        if name not in self.content:
            return default
        from pydantic import TypeAdapter, ValidationError

        try:
            return TypeAdapter(shape).validate_python(self.content[name])
        except ValidationError as error:
            problem = error.errors()[0]
            key = ".".join(map(str, (name, *problem["loc"])))
            if problem["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
                raise self.unknown_key(key) from None
            raise AgentdiffError(f"{self.path}: {key}: {problem['msg']}") from None

    def unknown_key(self, key: str, known: Iterable[str] = ()) -> AgentdiffError:
        near = get_close_matches(key.rpartition(".")[2], list(known), n=1)
        return AgentdiffError(
            f"{self.path}: unknown key '{key}'." + (f" Did you mean '{near[0]}'?" if near else "")
        )


def read_config(path: Path | None) -> ConfigFile:
    if path is None:
        return ConfigFile()
    # Imported only now, so that a command in a project with no settings file starts sooner.
    from agentdiff.model.files import read_text

    try:
        return ConfigFile(path=path, content=tomllib.loads(read_text(path)))
    except tomllib.TOMLDecodeError as error:
        raise AgentdiffError(f"{path}: {error}") from None


def find_config(root: Path) -> Path | None:
    """`AGENTDIFF_CONFIG`, else the nearest `agentdiff.toml` from the working directory up to `root`."""
    if named := os.environ.get("AGENTDIFF_CONFIG"):
        return Path(named)
    here = Path.cwd().resolve()
    candidates = (folder / FILE_NAME for folder in (here, *here.parents) if folder.is_relative_to(root))
    return next((candidate for candidate in candidates if candidate.is_file()), None)
