from contextlib import ExitStack

import pytest

from agentdiff_collector.server import running_collector


@pytest.fixture
def store(tmp_path):
    return str(tmp_path / "store")


@pytest.fixture
def start(store):
    """Start a collector on `store`, after the test has set its limits."""
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(running_collector(store, **options))


@pytest.fixture
def collector(start):
    return start()
