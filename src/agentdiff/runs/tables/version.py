"""The version of the code that derives tables. Tables of another version are not read."""

import hashlib
from functools import cache
from importlib.metadata import version
from pathlib import Path

import agentdiff
import agentdiff_collector


@cache
def code_version() -> str:
    """A digest of that code and of the price list's version, so that no one has to raise a number."""
    ours, collector = Path(agentdiff.__path__[0]), Path(agentdiff_collector.__path__[0])
    folders = ours / "model", ours / "runs" / "assemble", ours / "runs" / "tables", collector
    sources = [
        ours / "runs" / "prices.py",
        *(path for folder in folders for path in sorted(folder.rglob("*.py"))),
    ]
    content = b"".join([version("genai-prices").encode(), *(source.read_bytes() for source in sources)])
    return hashlib.sha256(content).hexdigest()
