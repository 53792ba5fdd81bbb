"""The collector's errors are private, so callers of the Python API get the public one."""

from collections.abc import Iterator
from contextlib import contextmanager

from agentdiff.model.errors import AgentdiffError
from agentdiff_collector.errors import CollectorError


@contextmanager
def public_errors() -> Iterator[None]:
    try:
        yield
    except CollectorError as error:
        raise AgentdiffError(str(error)) from error
