"""A file that a person saved, as text."""

from pathlib import Path

from agentdiff.model.errors import AgentdiffError
from agentdiff_collector.saved_text import saved_text


def read_text(path: Path) -> str:
    """A file that cannot be read raises an error that names the cause."""
    try:
        return saved_text(path)
    except OSError as error:
        raise AgentdiffError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise AgentdiffError(f"cannot read {path} as {error.encoding}: {error.reason}") from None
