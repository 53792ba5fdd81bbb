"""Turns a file that a person saved into text. Every file that is read whole is decoded here."""

from pathlib import Path


def saved_text(path: Path) -> str:
    """Reads what editors, PowerShell and spreadsheets write: UTF-8, UTF-16 and Windows-1252."""
    # The import takes longer than most commands that never read such a file.
    from ftfy import guess_bytes

    return guess_bytes(path.read_bytes())[0].removeprefix("\ufeff")
