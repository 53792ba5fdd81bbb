"""Keeps Python's memory management out of the way of large cohorts."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager

_left: list[object] = []


@contextmanager
def without_collection() -> Iterator[None]:
    """Runs are millions of lasting objects with no cycles, and the collector would visit each many times."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def leave_to_the_system(*objects: object) -> None:
    """For a command that is about to end, and need not free these one by one. A frozen cycle holds them."""
    if not _left:
        atexit.register(gc.freeze)
    _left[:] = [_left, objects]
