"""Where the store is."""

import os

from agentdiff.config.file import read_config
from agentdiff.errors import AgentdiffError
from agentdiff.git import project_root


def store_location(store: str | os.PathLike[str] | None = None) -> str:
    """`store`, else `AGENTDIFF_STORE`, else the config file's `store`, else `.agentdiff` in the project."""
    if named := store or os.environ.get("AGENTDIFF_STORE"):
        return os.fspath(named)
    config = read_config()
    if config.path is None or "store" not in config.content:
        return str(project_root() / ".agentdiff")
    configured = config.content["store"]
    if not isinstance(configured, str):
        raise AgentdiffError(f"{config.path}: store must be a path or an s3:// address, in quotes")
    return configured if "://" in configured else str(config.path.parent / os.path.expanduser(configured))  # noqa: PTH111
