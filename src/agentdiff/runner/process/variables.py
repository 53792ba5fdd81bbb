"""The variables that the user adds to a command's environment: by a label, or from a file."""

import io
from collections.abc import Iterable
from pathlib import Path

from dotenv import dotenv_values

from agentdiff.model.errors import AgentdiffError
from agentdiff.model.files import read_text


def labelled(ref: str, label: str | None) -> str:
    """The label comes first, so that it is a prefix by which other commands can name the ref."""
    return ref if label is None else f"{label}@{ref}"


def label_variables(label: str | None) -> dict[str, str]:
    """A label reaches the command as AGENTDIFF_LABEL, and one like MODEL=small also sets that variable."""
    if label is None:
        return {}
    name, equals, value = label.partition("=")
    return {"AGENTDIFF_LABEL": label} | ({name: value} if equals and name.isidentifier() else {})


def read_env_files(paths: Iterable[Path]) -> dict[str, str]:
    values: dict[str, str] = {}
    for path in paths:
        if "\0" in (text := read_text(path)):
            raise AgentdiffError(f"--env-file {path} is not text. Save it as UTF-8.")
        parsed = dotenv_values(stream=io.StringIO(text, newline=None))
        values |= {name: value for name, value in parsed.items() if value is not None}
    return values
