"""A second process that turns batches into rows, since that work is Python and uses one core.

It holds nothing and writes nothing, so losing it loses nothing. It ends when its input closes, which also
happens when the collector is killed.
"""

import pickle
import socket
import subprocess
import sys
from contextlib import suppress
from io import BufferedRWPair
from typing import NamedTuple

import pyarrow as pa

from agentdiff_collector.redaction import Redaction
from agentdiff_collector.rows import table_of
from agentdiff_collector.server.batch import Batch
from agentdiff_collector.server.tuning import tune_for_intake

SMALLEST_BATCH, LARGEST_BATCH = 2**16, 2**22
"""In bytes. A smaller one is not worth the trip, and a larger one would be in memory twice."""

_SERVE = f"from {__name__} import serve; serve()"


class Prepared(NamedTuple):
    rows: pa.Table
    rejected: int
    message: str


class SecondCore:
    """For use by one thread. The process starts with the first batch."""

    def __init__(self, redaction: Redaction) -> None:
        self._redaction = redaction
        self._running: tuple[subprocess.Popen[bytes], BufferedRWPair] | None = None

    def prepare(self, batch: Batch) -> Prepared | None:
        """None if it failed for any reason. The caller then does the work, and meets any error itself."""
        try:
            _, line = self._running or self._start()
            _send(line, batch)
            prepared: Prepared | None = pickle.load(line)
        except (OSError, EOFError, pickle.UnpicklingError):
            self.close()
            return None
        return prepared

    def close(self) -> None:
        if self._running:
            (process, line), self._running = self._running, None
            process.kill()
            process.wait()
            with suppress(OSError):
                line.close()

    def _start(self) -> tuple[subprocess.Popen[bytes], BufferedRWPair]:
        ours, theirs = socket.socketpair()
        with ours, theirs:
            # With room for a whole batch, neither side waits for the other's turn at its interpreter.
            for end in (ours, theirs):
                end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, LARGEST_BATCH)
            # In a group of its own, so that Ctrl-C leaves it to finish what the collector is draining.
            process = subprocess.Popen(
                [sys.executable, "-P", "-c", _SERVE],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                process_group=0,
            )
            self._running = process, ours.makefile("rwb")
        _send(self._running[1], self._redaction)
        return self._running


def _send(line: BufferedRWPair, message: object) -> None:
    # This protocol writes and reads large buffers with no copy between.
    pickle.dump(message, line, protocol=5)
    line.flush()


def serve() -> None:
    line = socket.socket(fileno=sys.stdin.fileno()).makefile("rwb")
    redaction = pickle.load(line)
    tune_for_intake()
    with suppress(EOFError):
        while True:
            _send(line, _prepared(pickle.load(line), redaction))


def _prepared(batch: Batch, redaction: Redaction) -> Prepared | None:
    with suppress(Exception):
        records, rejected, message = batch.read(redaction)
        return Prepared(table_of(records), rejected, message)
    return None
