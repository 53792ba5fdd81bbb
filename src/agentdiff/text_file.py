"""A file that a person saved, as text."""

from pathlib import Path

from charset_normalizer import from_bytes

from agentdiff.errors import AgentdiffError

# What editors, PowerShell and spreadsheets write.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def read_text(path: Path) -> str:
    try:
        decoded = from_bytes(path.read_bytes(), cp_isolation=_ENCODINGS).best()
    except OSError as error:
        raise AgentdiffError(f"cannot read {path}: {error.strerror}") from None
    if decoded is None:
        raise AgentdiffError(f"{path} is not text. Save it as UTF-8.")
    return str(decoded)
