"""A file that a person saved, as text."""

from pathlib import Path

from agentdiff.model.errors import AgentdiffError


def read_text(path: Path) -> str:
    """Reads what editors, PowerShell and spreadsheets write: UTF-8, UTF-16 and Windows-1252."""
    # The import takes longer than most commands that never read such a file.
    from ftfy import guess_bytes

    try:
        return guess_bytes(path.read_bytes())[0].removeprefix("\ufeff")
    except OSError as error:
        raise AgentdiffError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise AgentdiffError(f"cannot read {path} as {error.encoding}: {error.reason}") from None
