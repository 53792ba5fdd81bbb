"""Opens the project's store for reading."""

import os
from typing import Any

from agentdiff.project.config import current_project
from agentdiff.runs.scan import Reader


def open_reader(store: str | os.PathLike[str] | None = None, **options: Any) -> Reader:
    """A `Reader` of `store`, or of the project's own store, with the project's prices."""
    project = current_project()
    return Reader(project.store_location(store), prices=project.prices, **options)
