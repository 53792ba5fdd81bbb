"""Backpressure: a bound on the bytes of requests that are held in memory at once."""

import threading
from concurrent.futures import Future


class Budget:
    """Grants room in the order it was asked for.

    A request's size is known only once it has been read, so each asks bit by bit. One at a time may go past
    the capacity: that admits a large request, and half-read ones cannot block each other for ever.
    """

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._lock = threading.Lock()
        self._held: dict[Share, int] = {}
        self._waiting: dict[Share, tuple[int, Future[None]]] = {}
        self._overdrawn: Share | None = None
        self.used = 0

    @property
    def is_full(self) -> bool:
        return self.used >= self._capacity or bool(self._waiting)

    def share(self) -> "Share":
        return Share(self)

    def _ask(self, share: "Share", size: int) -> Future[None]:
        granted: Future[None] = Future()
        with self._lock:
            self._waiting[share] = (size, granted)
            self._grant()
        return granted

    def _release(self, share: "Share") -> None:
        with self._lock:
            self._waiting.pop(share, None)
            self.used -= self._held.pop(share, 0)
            if self._overdrawn is share:
                self._overdrawn = None
            self._grant()

    def _grant(self) -> None:
        for share, (size, granted) in list(self._waiting.items()):
            if self.used + size > self._capacity:
                if self._overdrawn not in (None, share):
                    continue
                self._overdrawn = share
            del self._waiting[share]
            self._held[share] = self._held.get(share, 0) + size
            self.used += size
            if granted.set_running_or_notify_cancel():
                granted.set_result(None)


class Share:
    """One request's part of the budget, held until the `with` block ends."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget

    def grow(self, size: int) -> Future[None]:
        return self._budget._ask(self, size)

    def __enter__(self) -> "Share":
        return self

    def __exit__(self, *_: object) -> None:
        self._budget._release(self)
