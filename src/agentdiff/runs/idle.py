"""Derives a store's tables while its collector has nothing else to do, so that readers find them ready."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from agentdiff.model.errors import AgentdiffError
from agentdiff_collector.errors import CollectorError
from agentdiff_collector.processes import background_process
from agentdiff_collector.store import Store

_LEAST_QUIET_SECONDS = 3.0


@contextmanager
def deriving_when_idle(location: str, quiet_seconds: float) -> Iterator[None]:
    """Whenever new files have stayed the same for that long. A bucket's readers have their own caches."""
    store, stop = Store.open(location), threading.Event()

    def watch() -> None:
        previous = derived = None
        while not stop.wait(max(quiet_seconds, _LEAST_QUIET_SECONDS)):
            with suppress(OSError):
                files = store.catalog.listing().live
                if files and files == previous and files != derived:
                    # A process of its own gives its memory back, and never holds up an acknowledgement.
                    with background_process(_derive, location) as process:
                        while process.is_alive() and not stop.is_set():
                            process.join(0.1)
                    derived = files
                previous = files

    watcher = threading.Thread(target=watch, name="agentdiff-derive", daemon=True)
    if store.is_local:
        watcher.start()
    try:
        yield
    finally:
        stop.set()
        if watcher.is_alive():
            watcher.join()


def _derive(location: str) -> None:
    os.nice(19)
    from agentdiff.runs.scan.reader import Reader
    from agentdiff.runs.tables.engines import in_this_process

    # Whatever stops this will stop a reader too, which says why.
    with suppress(AgentdiffError, CollectorError, OSError):
        Reader(location, engine=in_this_process).derive()
