"""Limits on HTTP connections: how many there are, and how long one may say nothing."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from agentdiff_collector import limits


class Connections:
    def __init__(self) -> None:
        self.open: set[Connection] = set()
        self.idle: dict[Connection, asyncio.TimerHandle] = {}
        """Those with no request under way, the longest idle first."""


class Connection(asyncio.Protocol):
    """Stands between the socket and aiohttp, which has no such limits of its own."""

    def __init__(self, handler: asyncio.Protocol, connections: Connections) -> None:
        self._handler = handler
        self._connections = connections

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.Transport)
        self._transport = transport
        self._handler.connection_made(transport)
        self._connections.open.add(self)
        self._idle_for(limits.HEADER_SECONDS)
        if len(self._connections.open) > limits.CONNECTIONS:
            # Silent connections must not keep senders out. This one goes only if all the others are busy.
            next(iter(self._connections.idle))._drop()

    def connection_lost(self, exc: Exception | None) -> None:
        self._forget()
        self._handler.connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._handler.data_received(data)

    def pause_writing(self) -> None:
        self._handler.pause_writing()

    def resume_writing(self) -> None:
        self._handler.resume_writing()

    @contextmanager
    def busy(self) -> Iterator[None]:
        self._stop_timer()
        try:
            yield
        finally:
            if self in self._connections.open:
                self._idle_for(limits.IDLE_SECONDS)

    def _idle_for(self, seconds: float) -> None:
        self._connections.idle[self] = asyncio.get_running_loop().call_later(seconds, self._drop)

    def _stop_timer(self) -> None:
        if timer := self._connections.idle.pop(self, None):
            timer.cancel()

    def _forget(self) -> None:
        self._stop_timer()
        self._connections.open.discard(self)

    def _drop(self) -> None:
        self._forget()
        self._transport.abort()
