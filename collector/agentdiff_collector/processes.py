"""A pool of worker processes, for work that is pure Python and would otherwise use one core."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from multiprocessing.context import SpawnContext, SpawnProcess
from types import ModuleType

_starting = threading.Lock()


def process_pool(workers: int, prepare: Callable[[], object]) -> ProcessPoolExecutor:
    """Workers that call `prepare` once, leave Ctrl-C to this process, and end when it does."""
    return ProcessPoolExecutor(workers, _Context(), _start_worker, (prepare,))


@contextmanager
def background_process(work: Callable[..., object], *arguments: object) -> Iterator[SpawnProcess]:
    """One such worker for one call. Unlike a pool's, it is stopped at once when the block ends."""
    process = _Worker(target=_start_worker, args=(partial(work, *arguments),))
    process.start()
    try:
        yield process
    finally:
        process.kill()
        process.join()


class _Worker(SpawnProcess):
    def start(self) -> None:
        # A spawned process runs its parent's main script again, unless it is not told of one. That script
        # may be a user's, with no `if __name__ == "__main__"`, and our workers need nothing from it.
        with _starting:
            script, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
            try:
                super().start()
            finally:
                sys.modules["__main__"] = script


class _Context(SpawnContext):
    Process = _Worker


def _start_worker(prepare: Callable[[], object]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # NumPy would start a thread for each core, and each of them spins for a while.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    prepare()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
