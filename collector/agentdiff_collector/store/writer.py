"""Group commit: whatever arrives during one write shares the next."""

import threading
from concurrent.futures import Future
from typing import Self

import pyarrow as pa

from agentdiff_collector.errors import Unavailable
from agentdiff_collector.store.store import Store

MAX_PENDING_BYTES = 48 * 2**20


class Writer:
    """Appends to a store from one background thread. It never waits for a batch to fill."""

    def __init__(self, store: Store, max_pending_bytes: int = MAX_PENDING_BYTES) -> None:
        self._store, self._limit = store, max_pending_bytes
        self._changed = threading.Condition()
        self._queue: list[tuple[pa.Table, int, Future[None]]] = []
        self._closed = False
        self._pending_bytes = 0
        self._thread = threading.Thread(target=self._run, name="agentdiff-writer", daemon=True)
        self._thread.start()

    def submit(self, rows: pa.Table) -> Future[None]:
        """A future that succeeds once the rows are durable, or fails with `Unavailable`.

        A full queue raises `Unavailable` at once. An empty one takes a batch of any size.
        """
        size = rows.nbytes
        future: Future[None] = Future()
        future.set_running_or_notify_cancel()
        if not rows:
            future.set_result(None)
            return future
        with self._changed:
            if self._closed:
                raise Unavailable("the collector is shutting down")
            if self._pending_bytes and self._pending_bytes + size > self._limit:
                raise Unavailable("records are arriving faster than the store takes them")
            self._pending_bytes += size
            self._queue.append((rows, size, future))
            self._changed.notify()
        return future

    def close(self) -> None:
        """Finish what was submitted, and refuse more."""
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _run(self) -> None:
        while self._commit_next():
            pass

    def _commit_next(self) -> bool:
        with self._changed:
            self._changed.wait_for(lambda: self._queue or self._closed)
            group, self._queue = self._queue, []
        if not group:
            return False
        failure = None
        try:
            self._store.append_table(pa.concat_tables(rows for rows, _, _ in group))
        except Unavailable as error:
            failure = str(error)
        except Exception as error:
            # Whatever went wrong, the senders still have their records, and this thread must outlive it.
            failure = f"cannot write to the store at {self._store.location}: {error!r}"
        with self._changed:
            self._pending_bytes -= sum(size for _, size, _ in group)
        for _, _, future in group:
            if failure:
                future.set_exception(Unavailable(failure))
            else:
                future.set_result(None)
        return True
