"""A second process that turns slow batches into rows, since that work is Python and uses one core.

It holds nothing and writes nothing, so losing it loses nothing.
"""

import logging
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import NamedTuple

import pyarrow as pa

from agentdiff_collector.processes import process_pool
from agentdiff_collector.redaction import Redaction
from agentdiff_collector.rows import table_of
from agentdiff_collector.server.batch import Batch
from agentdiff_collector.server.logs import log
from agentdiff_collector.server.tuning import tune_for_intake

SMALLEST_BATCH, LARGEST_BATCH = 2**16, 2**22
"""In bytes. A smaller batch is not worth sending to another process, and a larger one would be held twice."""


class Prepared(NamedTuple):
    rows: pa.Table
    rejected: int
    message: str


class SecondCore:
    """For use by one thread. The process starts with the first batch."""

    def __init__(self, redaction: Redaction) -> None:
        self._redaction = redaction
        self._pool: ProcessPoolExecutor | None = None

    def prepare(self, batch: Batch) -> Prepared | None:
        """None if the process died or could not start, and then the caller does the work itself."""
        try:
            self._pool = self._pool or process_pool(1, tune_for_intake)
            return self._pool.submit(_prepared, batch, self._redaction).result()
        except (BrokenProcessPool, OSError) as error:
            log(logging.WARNING, "second process lost", reason=str(error))
            self.close()
            return None

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown()
            self._pool = None


def _prepared(batch: Batch, redaction: Redaction) -> Prepared:
    records, rejected, message = batch.read(redaction)
    return Prepared(table_of(records, with_facts=not batch.in_burst), rejected, message)
